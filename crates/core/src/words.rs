//! Enums that are written in PascalCase and read in any case, with any separator.

/// A word that is not one of an enum's values.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown {kind} {given:?}; choose from {}", .choices.join(", "))]
pub struct UnknownWord {
    pub kind: &'static str,
    pub given: String,
    pub choices: &'static [&'static str],
}

/// Whether two spellings differ only in letter case and separators.
pub fn same_word(left: &str, right: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = char> {
        word.chars()
            .filter(|letter| !matches!(letter, '_' | '-' | ' '))
            .map(|letter| letter.to_ascii_lowercase())
    }
    letters(left).eq(letters(right))
}

/// Joins values for a message, as in `Ring, Tree`.
pub fn list<T: std::fmt::Display>(values: &[T]) -> String {
    crate::text::joined(values, ", ")
}

/// Declares such an enum, with its parser, `Display` and schemas.
#[macro_export]
macro_rules! named_enum {
    (
        $(#[$meta:meta])*
        pub enum $name:ident as $kind:literal {
            $($(#[$variant_meta:meta])* $variant:ident $(| $alias:literal)*,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        pub enum $name {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $name {
            /// Every value, in the order of declaration.
            pub const ALL: &'static [Self] = &[$(Self::$variant,)+];
            const NAMES: &'static [&'static str] = &[$(stringify!($variant),)+];

            /// The name used in JSON, YAML and messages.
            pub const fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }

        #[cfg(feature = "crd")]
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "enum": Self::NAMES})
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::UnknownWord;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $(
                    if [stringify!($variant) $(, $alias)*]
                        .iter()
                        .any(|word| $crate::words::same_word(word, text.trim()))
                    {
                        return Ok(Self::$variant);
                    }
                )+
                Err($crate::UnknownWord { kind: $kind, given: text.to_owned(), choices: Self::NAMES })
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let expected = format!("one of {}", Self::NAMES.join(", "));
                let text = deserializer.deserialize_str($crate::words::NameVisitor(expected))?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Reads a string, and lists the valid choices when it finds something else.
pub struct NameVisitor(pub String);

impl serde::de::Visitor<'_> for NameVisitor {
    type Value = String;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }
}
