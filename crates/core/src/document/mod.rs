//! The one reader of YAML and JSON that people write, and the only caller of `serde_yaml`.

mod events;
mod weight;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Error as _, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_yaml::{Error, Value};

use crate::Invalid;
use crate::words::same_word;

/// The largest document that is read.
pub const MAX_DOCUMENT_BYTES: usize = 4 << 20;

/// Reads one YAML or JSON document. Keys may be in any case and use any separator.
pub fn read_document<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Invalid> {
    Document::parse(bytes)?.read()
}

/// Writes `value` as YAML.
pub fn to_yaml(value: &impl Serialize) -> Result<String, Invalid> {
    serde_yaml::to_string(value).map_err(|error| Invalid::new("", error))
}

/// A parsed document, not yet given a type.
pub struct Document(Value);

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        let whole = |problem: String| Invalid::new("", problem);
        let text = decode(bytes).map_err(whole)?;
        weight::check_marks(&text).map_err(whole)?;
        // JSON is nearly always valid YAML, but tabs and surrogate escapes are not.
        if let Ok(value) = serde_json::from_str(&text) {
            return Ok(Self(value));
        }
        weight::check_yaml(&text).map_err(whole)?;
        let mut found = None;
        for document in serde_yaml::Deserializer::from_str(&text) {
            let mut value = Value::deserialize(document)
                .map_err(|error| whole(format!("not valid YAML or JSON: {error}{}", likely_cause(&text))))?;
            value.apply_merge().map_err(|error| whole(error.to_string()))?;
            if !value.is_null() && found.replace(value).is_some() {
                return Err(whole("holds several YAML documents; give one per file".into()));
            }
        }
        found.map(Self).ok_or_else(|| whole("is empty; expected a YAML or JSON document".into()))
    }

    pub fn is_list(&self) -> bool {
        self.0.is_sequence()
    }

    /// Drops `keys` from the top, or from the `section` there.
    pub fn discard(&mut self, section: Option<&str>, keys: &[&str]) {
        let place = match section {
            Some(name) => self.0.get_mut(name),
            None => Some(&mut self.0),
        };
        if let Some(Value::Mapping(entries)) = place {
            entries.retain(|key, _| key.as_str().is_none_or(|key| !keys.contains(&key)));
        }
    }

    pub fn read<T: DeserializeOwned>(self) -> Result<T, Invalid> {
        serde_path_to_error::deserialize(self).map_err(|error| {
            let path = error.path().to_string();
            let problem = error.inner().to_string();
            // serde speaks of Rust's types, which mean nothing to someone writing YAML.
            let problem = problem
                .replace("expected u32", "expected a whole number from 0 to 4294967295")
                .replace("expected u64", "expected a whole number, 0 or more")
                .replace("expected f64", "expected a number")
                .replace("unit value", "no value");
            Invalid::new(if path == "." { "" } else { &path }, problem)
        })
    }
}

/// What pasting leaves in a file. It is hard to see, and the parser's message does not name it.
fn likely_cause(text: &str) -> String {
    let cause = |line: &str| match line.trim_start_matches(' ') {
        start if start.starts_with("```") => Some("is a Markdown fence; remove it"),
        start if start.starts_with('\t') => Some("is indented with a tab; YAML needs spaces"),
        _ if line.contains('\u{a0}') => Some("has a no-break space; type a plain one"),
        _ => None,
    };
    // Tabs are fine in JSON.
    let is_json = text.trim_start().starts_with(['{', '[']);
    let lines = text.lines().map(|line| if is_json { line.trim_start_matches([' ', '\t']) } else { line });
    let found = lines.zip(1..).find_map(|(line, number)| Some(format!(". Line {number} {}", cause(line)?)));
    found.unwrap_or_default()
}

/// Accepts what editors and PowerShell save: UTF-8 or UTF-16, with or without a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    if bytes.len() > MAX_DOCUMENT_BYTES {
        return Err(format!("is larger than the limit of {} MiB", MAX_DOCUMENT_BYTES >> 20));
    }
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok(),
        _ => None,
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    let text: String = text.ok_or("is not UTF-8 or UTF-16 text; save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

impl IntoDeserializer<'_, Error> for Document {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Document {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Sequence(items) => visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Self))),
            Value::Mapping(entries) => {
                let entries = entries.into_iter().map(|(key, value)| (Self(key), Self(value)));
                visitor.visit_map(MapDeserializer::new(entries))
            }
            scalar => scalar.deserialize_any(visitor),
        }
    }

    /// Templates often put quotes around a number.
    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0.as_str().map(str::parse) {
            Some(Ok(number)) => visitor.visit_u64(number),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let not_keys =
            || Error::custom(format!("expected keys and values; the keys are {}", fields.join(", ")));
        let Value::Mapping(entries) = self.0 else {
            return Err(not_keys());
        };
        let mut respelled = Vec::new();
        for (key, value) in entries {
            let key = key.as_str().ok_or_else(not_keys)?;
            let field = fields.iter().copied().find(|field| same_word(field, key));
            respelled.push((field.unwrap_or(key).to_owned(), Self(value)));
        }
        visitor.visit_map(MapDeserializer::new(respelled.into_iter()))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.deserialize_enum(name, variants, visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map identifier ignored_any
    }
}
