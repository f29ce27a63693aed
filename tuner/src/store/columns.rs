//! Values whose Rust types the database does not have.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::Error;

pub(super) fn to_json(value: &impl Serialize) -> Result<String, Error> {
    Ok(serde_json::to_string(value)?)
}

pub(super) trait RowExt {
    /// A null column reads as JSON's null.
    fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error>;
    fn number<T: TryFrom<i64>>(&self, name: &str) -> Result<T, Error>;
}

impl RowExt for AnyRow {
    fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        Ok(serde_json::from_str(self.try_get::<Option<String>, _>(name)?.as_deref().unwrap_or("null"))?)
    }

    fn number<T: TryFrom<i64>>(&self, name: &str) -> Result<T, Error> {
        let value: i64 = self.try_get(name)?;
        value.try_into().map_err(|_| Error::Unreadable(format!("{name} is {value}")))
    }
}
