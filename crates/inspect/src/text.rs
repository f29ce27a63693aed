//! Small helpers to take text apart and to show it.

use std::fmt::Display;
use std::str::FromStr;

const EXCERPT_CHARS: usize = 300;

/// Text from a file, made fit to keep and to print: short, and with nothing that steers a terminal.
pub fn excerpt(text: &str) -> String {
    let is_unprintable = |letter: char| {
        letter.is_control()
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut letters = text.trim().chars().map(|letter| if is_unprintable(letter) { ' ' } else { letter });
    let kept: String = letters.by_ref().take(EXCERPT_CHARS).collect();
    if letters.next().is_some() { kept + "..." } else { kept }
}

pub(crate) fn after<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    Some(text.split_once(phrase)?.1)
}

pub(crate) fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}

/// Splits after the digits that `text` starts with.
pub(crate) fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Splits before the ASCII letters at the end of `text` that `belongs` accepts.
pub(crate) fn split_tail(text: &str, belongs: impl Fn(u8) -> bool) -> (&str, &str) {
    let length = text.bytes().rev().take_while(|byte| byte.is_ascii() && belongs(*byte)).count();
    text.split_at(text.len() - length)
}

pub(crate) fn number_after<T: FromStr>(text: &str, phrase: &str) -> Option<T> {
    split_digits(after(text, phrase)?.trim_start()).0.parse().ok()
}

pub(crate) fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// As in `1 rank` and `8 ranks`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
