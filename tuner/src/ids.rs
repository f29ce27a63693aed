//! The short forms of sweeps' and checks' ids.

/// The length of a short id.
pub const SHORT_ID_CHARS: usize = 8;
/// Ids up to this length were chosen by people, and have no short form.
const MAX_CHOSEN_CHARS: usize = 24;
/// Fewer could as well be a word or a number.
const MIN_SHORT_CHARS: usize = 6;

/// The end of a long id. Ids begin with a timestamp, so their starts look alike.
pub fn short_id(id: &str) -> &str {
    if id.len() > MAX_CHOSEN_CHARS { &id[id.floor_char_boundary(id.len() - SHORT_ID_CHARS)..] } else { id }
}

/// Whether `word` can be part of a longer id. A whole UUID cannot, so agents' requests need no search.
pub(crate) fn may_be_short(word: &str) -> bool {
    (MIN_SHORT_CHARS..uuid::fmt::Hyphenated::LENGTH).contains(&word.len())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// Whether `word` is the end of the long `id`, or, as people know it from git, its start.
pub(crate) fn abbreviates(word: &str, id: &str) -> bool {
    let (word, id) = (word.to_ascii_lowercase(), id.to_ascii_lowercase());
    let is_start = uuid::Uuid::try_parse(&id).is_ok() && id.starts_with(&word);
    id.len() > MAX_CHOSEN_CHARS && (id.ends_with(&word) || is_start)
}
