//! Checks of how much a field holds. `docs/reference/limits.md` lists every limit.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::{Deserialize, Deserializer};

use crate::Invalid;
use crate::invalid::printable_message;

/// The most ranks in one job.
pub const MAX_RANKS: u32 = 16_384;
/// The longest name of anything but a cluster, sweep or workload. A Kubernetes label's can take 317 bytes.
pub const MAX_NAME_BYTES: usize = 512;
/// The longest free text, such as a variable's value or a fact.
pub const MAX_TEXT_BYTES: usize = 64 << 10;

pub fn check_count(field: &str, count: usize, max: usize) -> Result<(), Invalid> {
    if count > max {
        return Err(Invalid::new(field, format!("has {count} entries; the limit is {max}")));
    }
    Ok(())
}

/// Refuses a whole file.
pub fn too_many(what: &str, limit: usize) -> Invalid {
    Invalid::new("", format!("has more than {limit} {what}, which is the limit"))
}

/// Neither PostgreSQL nor a process's environment can hold a NUL.
pub fn check_text(field: &str, text: &str, max_bytes: usize) -> Result<(), Invalid> {
    if text.len() > max_bytes {
        return Err(Invalid::new(field, format!("is {} bytes long; the limit is {max_bytes}", text.len())));
    }
    if text.contains('\0') {
        return Err(Invalid::new(field, "cannot hold a NUL"));
    }
    Ok(())
}

/// Checks text that comes from someone's file, and that others will see on their terminals.
pub fn check_printable(field: &str, text: &str, max_bytes: usize) -> Result<(), Invalid> {
    if text.contains(char::is_control) {
        return Err(Invalid::new(field, "must have no control character"));
    }
    check_text(field, text, max_bytes)
}

pub fn check_names<'a>(field: &str, names: impl IntoIterator<Item = &'a String>) -> Result<(), Invalid> {
    names.into_iter().try_for_each(|name| check_printable(field, name, MAX_NAME_BYTES))
}

/// Checks each of at most `max` items, which are named as in `field[3]`.
pub fn check_each<T>(
    field: &str,
    items: &[T],
    max: usize,
    check: impl Fn(&T) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    check_count(field, items.len(), max)?;
    let placed = |(index, item)| check(item).map_err(|invalid| invalid.within(&format!("{field}[{index}]")));
    items.iter().enumerate().try_for_each(placed)
}

pub fn check_map(
    field: &str,
    map: &BTreeMap<String, impl Display>,
    max: usize,
    value_bytes: usize,
) -> Result<(), Invalid> {
    check_count(field, map.len(), max)?;
    check_names(field, map.keys())?;
    map.iter()
        .try_for_each(|(name, value)| check_text(name, &value.to_string(), value_bytes))
        .map_err(|invalid| invalid.within(field))
}

/// Reads the message of a crashed rank. Refusing it would lose the trial's result, so it is cut to fit.
pub fn read_message<'de, D: Deserializer<'de>>(reader: D) -> Result<String, D::Error> {
    String::deserialize(reader).map(printable_message)
}
