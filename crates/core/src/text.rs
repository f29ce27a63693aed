//! Decodes users' files, and formats text for messages.

use std::fmt::Display;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

const MAX_EXCERPT_CHARS: usize = 300;

/// `reader` as UTF-8, without a byte-order mark. The mark selects UTF-16, as PowerShell writes it.
pub fn decoder(reader: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().bom_override(true).utf8_passthru(true).strip_bom(true).build(reader)
}

/// Text from a file, shortened and without control characters, so that it is safe to store and print.
pub fn excerpt(text: &str) -> String {
    let is_unprintable = |letter: char| {
        letter.is_control()
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut letters = text.trim().chars().map(|letter| if is_unprintable(letter) { ' ' } else { letter });
    let kept: String = letters.by_ref().take(MAX_EXCERPT_CHARS).collect();
    if letters.next().is_some() { kept + "..." } else { kept }
}

/// `items` with `separator` between them.
pub fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// As in `1 rank` and `8 ranks`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Rising numbers, as in `0-3,8`.
pub fn ranges(numbers: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    joined(numbers.chunk_by(|one, next| one.checked_add(1) == Some(*next)).map(range), ",")
}
