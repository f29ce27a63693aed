//! The error for input that cannot be used.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

/// A message can quote its input, and goes to terminals, logs and databases.
const MAX_MESSAGE_BYTES: usize = 8 << 10;

/// Input that cannot be used, with the field at fault.
///
/// Every reader and check returns it. The code that finds a problem names the field as it sees it, and each caller puts
/// its own name in front. The command line exits with 2 on it, and the tuner answers 400.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Invalid {
    /// The path of the field, such as `spec.sizes.min`. Empty when the whole input is at fault.
    pub field: String,
    /// What is wrong, and what would be valid.
    pub problem: String,
}

impl Invalid {
    /// An error about `field`.
    #[doc(hidden)]
    pub fn new(field: impl Into<String>, problem: impl Display) -> Self {
        Self { field: printable_message(field.into()), problem: printable_message(problem.to_string()) }
    }

    /// Places the field inside `parent`.
    #[must_use]
    #[doc(hidden)]
    pub fn within(mut self, parent: &str) -> Self {
        if !parent.is_empty() {
            let dot = if self.field.is_empty() { "" } else { "." };
            self.field = printable_message(format!("{parent}{dot}{}", self.field));
        }
        self
    }
}

impl Display for Invalid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.is_empty() {
            write!(formatter, "{}: ", self.field)?;
        }
        formatter.write_str(&self.problem)
    }
}

pub fn check_range<T: PartialOrd + Display>(
    field: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Invalid> {
    if range.contains(&value) {
        return Ok(());
    }
    let (low, high) = range.into_inner();
    Err(Invalid::new(field, format!("{value} is out of range; choose from {low} to {high}")))
}

pub fn check_list<T: PartialEq + Display>(
    field: &str,
    items: &[T],
    check_item: impl Fn(&str, &T) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    if !(1..=32).contains(&items.len()) {
        return Err(Invalid::new(field, "must list 1 to 32 values; leave it out for the defaults"));
    }
    for (index, item) in items.iter().enumerate() {
        let place = format!("{field}[{index}]");
        if items[..index].contains(item) {
            return Err(Invalid::new(place, format!("{item} is listed twice")));
        }
        check_item(&place, item)?;
    }
    Ok(())
}

/// Checks a cluster's or sweep's name. These names go into URLs and Kubernetes objects, so they
/// follow the rule for a Kubernetes label value.
pub fn check_name(field: &str, name: &str) -> Result<(), Invalid> {
    let alphanumeric = |letter: char| letter.is_ascii_alphanumeric();
    let valid = name.len() <= 63
        && name.starts_with(alphanumeric)
        && name.ends_with(alphanumeric)
        && name.chars().all(|letter| alphanumeric(letter) || "-_.".contains(letter));
    if valid {
        return Ok(());
    }
    Err(Invalid::new(
        field,
        format!(
            "{name:?} is not a valid name; use 1 to 63 letters, digits, '-', '_' or '.', \
             beginning and ending with a letter or digit"
        ),
    ))
}

/// `text` without control characters, except line ends and tabs. If it is too long, its middle is left out.
pub fn printable_message(mut text: String) -> String {
    const GAP: &str = " ... ";
    let is_unprintable = |letter: char| letter.is_control() && !matches!(letter, '\n' | '\t');
    if text.contains(is_unprintable) {
        text = text.replace(is_unprintable, "?");
    }
    if text.len() > MAX_MESSAGE_BYTES {
        let kept = (MAX_MESSAGE_BYTES - GAP.len()) / 2;
        text.replace_range(text.floor_char_boundary(kept)..text.ceil_char_boundary(text.len() - kept), GAP);
        text.shrink_to_fit();
    }
    text
}
