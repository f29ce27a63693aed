//! A strict reader of queries. A misspelt parameter is an error, never a silently different answer.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use ringtune_core::Invalid;

const MAX_VALUE_BYTES: usize = 1024;

/// A query string whose names are all known, and each given once.
pub(super) struct Parameters(BTreeMap<&'static str, String>);

impl Parameters {
    pub(super) fn new(query: Option<String>, names: &[&'static str]) -> Result<Self, Invalid> {
        let mut values = BTreeMap::new();
        for (given, value) in url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()) {
            let Some(name) = names.iter().find(|name| name.eq_ignore_ascii_case(&given)) else {
                let choices = if names.is_empty() {
                    "it takes none".into()
                } else {
                    format!("choose from {}", names.join(", "))
                };
                return Err(Invalid::new(given, format!("is not a parameter of this route; {choices}")));
            };
            if value.contains(char::REPLACEMENT_CHARACTER) {
                return Err(Invalid::new(*name, "is not UTF-8 text"));
            }
            if value.len() > MAX_VALUE_BYTES {
                return Err(Invalid::new(*name, format!("must be at most {MAX_VALUE_BYTES} bytes")));
            }
            if values.insert(*name, value.into_owned()).is_some() {
                return Err(Invalid::new(*name, "is given twice"));
            }
        }
        Ok(Self(values))
    }

    /// The value as given, even if it is empty.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The parsed value. An empty one counts as left out.
    pub(super) fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Invalid> {
        let text = self.text(name).filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(|error| Invalid::new(name, error))).transpose()
    }

    pub(super) fn needed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Invalid> {
        self.get(name)?.ok_or_else(|| Invalid::new(name, "is needed"))
    }

    /// A switch, which is off if it is left out. Its name alone turns it on.
    pub(super) fn flag(&self, name: &str) -> Result<bool, Invalid> {
        Ok(self.get(name)?.unwrap_or(self.text(name).is_some()))
    }

    /// The length of a page of a list.
    pub(super) fn limit(&self, most: u32) -> Result<u32, Invalid> {
        match self.number("limit")?.unwrap_or(100) {
            limit if (1..=most).contains(&limit) => Ok(limit),
            limit => Err(Invalid::new("limit", format!("{limit} is out of range; choose from 1 to {most}"))),
        }
    }

    pub(super) fn number<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Invalid> {
        let text = self.text(name).unwrap_or_default();
        self.get(name).map_err(|_| Invalid::new(name, format!("{text:?} is not a whole number in range")))
    }
}
