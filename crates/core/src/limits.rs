//! Checks of how much a field holds. `docs/limits.md` lists every limit.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::{Deserialize, Deserializer};

use crate::Invalid;
use crate::invalid::shortened;

/// The most ranks in one job.
pub const MAX_RANKS: u32 = 16_384;
/// The longest name of anything but a cluster, sweep or workload. A Kubernetes label's can take 317 bytes.
pub const NAME_BYTES: usize = 512;
/// The longest free text, such as a variable's value or a fact.
pub const TEXT_BYTES: usize = 64 << 10;

pub fn check_count(field: &str, count: usize, most: usize) -> Result<(), Invalid> {
    if count > most {
        return Err(Invalid::new(field, format!("has {count} entries; the limit is {most}")));
    }
    Ok(())
}

/// Refuses a whole file.
pub fn too_many(what: &str, limit: usize) -> Invalid {
    Invalid::new("", format!("has more than {limit} {what}, which is the limit"))
}

/// Neither PostgreSQL nor a process's environment can hold a NUL.
pub fn check_text(field: &str, text: &str, most_bytes: usize) -> Result<(), Invalid> {
    if text.len() > most_bytes {
        return Err(Invalid::new(field, format!("is {} bytes long; the limit is {most_bytes}", text.len())));
    }
    if text.contains('\0') {
        return Err(Invalid::new(field, "cannot hold a NUL"));
    }
    Ok(())
}

/// Checks text that comes from someone's file, and that others will see on their terminals.
pub fn check_printable(field: &str, text: &str, most_bytes: usize) -> Result<(), Invalid> {
    if text.contains(char::is_control) {
        return Err(Invalid::new(field, "must have no control character"));
    }
    check_text(field, text, most_bytes)
}

pub fn check_names<'a>(field: &str, names: impl IntoIterator<Item = &'a String>) -> Result<(), Invalid> {
    names.into_iter().try_for_each(|name| check_printable(field, name, NAME_BYTES))
}

/// Checks each of at most `most` items, which are named as in `field[3]`.
pub fn check_each<T>(
    field: &str,
    items: &[T],
    most: usize,
    check: impl Fn(&T) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    check_count(field, items.len(), most)?;
    let placed = |(index, item)| check(item).map_err(|invalid| invalid.within(&format!("{field}[{index}]")));
    items.iter().enumerate().try_for_each(placed)
}

pub fn check_map(
    field: &str,
    map: &BTreeMap<String, impl Display>,
    most: usize,
    value_bytes: usize,
) -> Result<(), Invalid> {
    check_count(field, map.len(), most)?;
    check_names(field, map.keys())?;
    map.iter()
        .try_for_each(|(name, value)| check_text(name, &value.to_string(), value_bytes))
        .map_err(|invalid| invalid.within(field))
}

/// Reads what a crashed rank has said. To refuse that would lose the trial's result, so it is cut to fit.
pub fn read_message<'de, D: Deserializer<'de>>(reader: D) -> Result<String, D::Error> {
    String::deserialize(reader).map(shortened)
}
