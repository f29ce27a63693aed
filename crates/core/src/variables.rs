//! The environment variables that a sweep tries and a profile sets.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::Invalid;
use crate::limits::{MAX_NAME_BYTES, check_text};

/// A variable's value. A whole number is read as its digits.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct VariableValue(pub String);

impl fmt::Display for VariableValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", self.0)
    }
}

impl<'de> Deserialize<'de> for VariableValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = String;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a whole number, or text in quotes")
            }

            fn visit_u64<E>(self, number: u64) -> Result<String, E> {
                Ok(number.to_string())
            }

            fn visit_i64<E>(self, number: i64) -> Result<String, E> {
                Ok(number.to_string())
            }

            fn visit_str<E>(self, text: &str) -> Result<String, E> {
                Ok(text.to_owned())
            }
        }

        deserializer.deserialize_any(Visitor).map(Self)
    }
}

#[cfg(feature = "crd")]
impl schemars::JsonSchema for VariableValue {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "VariableValue".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"x-kubernetes-int-or-string": true, "maxLength": MAX_VALUE_BYTES})
    }
}

const MAX_VALUE_BYTES: usize = 256;

pub fn read_all<'de, D: Deserializer<'de>>(reader: D) -> Result<BTreeMap<String, String>, D::Error> {
    let variables = BTreeMap::<String, VariableValue>::deserialize(reader)?;
    Ok(variables.into_iter().map(|(name, value)| (name, value.0)).collect())
}

/// The variables as `NAME=value` words, quoted as a shell needs.
pub fn describe_variables(variables: &BTreeMap<String, String>) -> String {
    let word =
        |(name, value): (_, &String)| format!("{name}={}", shlex::try_quote(value).unwrap_or_default());
    variables.iter().map(word).collect::<Vec<_>>().join(" ")
}

pub fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

pub fn quoted(name: &str, value: &str) -> Result<String, Invalid> {
    shlex::try_quote(value).map(String::from).map_err(|error| Invalid::new(name, error))
}

pub fn export_line(name: &str, value: &str) -> Result<String, Invalid> {
    Ok(format!("export {name}={}\n", quoted(name, value)?))
}

/// Checks a variable that would be set in other people's jobs.
pub fn check(name: &str, value: &str) -> Result<(), Invalid> {
    check_text("", name, MAX_NAME_BYTES)?;
    if !is_name(name) {
        return Err(Invalid::new("", format!("{name:?} is not a name of letters, digits and '_'")));
    }
    let refuse = |problem: &str| Err(Invalid::new(name, problem));
    if value.len() > MAX_VALUE_BYTES || value.contains(char::is_control) {
        return refuse("must be at most 256 bytes, with no control character");
    }
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    // NCCL would read "8Mi" as 8, and "010" as 8 too.
    let number = value.parse::<u64>().ok().filter(|number| number.to_string() == value);
    match name {
        "NCCL_ALGO" | "NCCL_PROTO" => refuse(
            "holds for every size, can leave a collective with no algorithm, and skips NCCL's check \
             that LL128 is safe; rules choose algorithms and protocols instead",
        ),
        "NCCL_TUNER_PLUGIN" | "NCCL_PROFILER_PLUGIN" | "NCCL_HOSTID" | "CUDA_VISIBLE_DEVICES" | "PATH" => {
            refuse("is not a setting to tune; leave it out")
        }
        _ if starts(&["LD_", "RINGTUNE_", "NCCL_DEBUG"]) => refuse("is not a setting to tune; leave it out"),
        "NCCL_NTHREADS" if !matches!(number, Some(64 | 128 | 256 | 512)) => {
            refuse(&format!("{value:?} is not one of 64, 128, 256, 512"))
        }
        "NCCL_MIN_CTAS" | "NCCL_MAX_CTAS" if !matches!(number, Some(1..=64)) => {
            refuse(&format!("{value:?} is not a number from 1 to 64"))
        }
        _ if starts(&["NCCL_"]) && name.ends_with("SIZE") && number.is_none() => {
            refuse(&format!("{value:?} is not a plain number; NCCL knows no units, so write 8Mi as 8388608"))
        }
        _ => Ok(()),
    }
}
