//! The custom resources.

mod schedule;
mod schema;
mod sweep;

use std::borrow::Cow;
use std::marker::PhantomData;

use ringtune_core::Invalid;
pub(crate) use schedule::{Hardware, ScheduleSpec, ScheduleState, SweepSchedule};
pub use schema::definitions;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub(crate) use sweep::{Phase, Sweep, SweepState};

/// A spec as it is stored, with the schema of `T`. One that cannot be read then fails alone, where
/// a typed one would stop the watch of its whole namespace.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Unread<T>(Value, #[serde(skip)] PhantomData<T>);

impl<T: DeserializeOwned> Unread<T> {
    fn read(&self) -> Result<T, Invalid> {
        ringtune_core::read_document(self.0.to_string().as_bytes()).map_err(|invalid| invalid.within("spec"))
    }
}

impl<T: JsonSchema> JsonSchema for Unread<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    /// An object that was created at the start of 1970, as the tests' clocks are.
    pub(crate) fn object<K: DeserializeOwned>(name: &str, spec: &str) -> K {
        let metadata = json!({
            "name": name, "namespace": "lab", "uid": format!("uid-{name}"), "creationTimestamp": "1970-01-01T00:00:00Z",
        });
        serde_json::from_value(json!({"metadata": metadata, "spec": yaml::<Value>(spec)})).unwrap()
    }

    pub(crate) fn sweep(name: &str, spec: &str) -> Sweep {
        object(name, spec)
    }

    #[test]
    fn every_release_s_resources_can_still_be_read() {
        for release in
            std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/chart/releases")).unwrap()
        {
            let text = |name| std::fs::read_to_string(release.as_ref().unwrap().path().join(name)).unwrap();
            let (sweep, schedule) = (text("sweep.yaml"), text("schedule.yaml"));
            yaml::<Sweep>(&sweep).read_spec().unwrap();
            yaml::<SweepSchedule>(&schedule).read_spec().unwrap().template.check().unwrap();
            assert_eq!(json!(yaml::<Sweep>(&sweep).status), yaml::<Value>(&sweep)["status"]);
            assert_eq!(json!(yaml::<SweepSchedule>(&schedule).status), yaml::<Value>(&schedule)["status"]);
        }
    }

    pub(crate) fn yaml<T: DeserializeOwned>(text: &str) -> T {
        serde_json::from_value(ringtune_core::read_document(text.as_bytes()).unwrap()).unwrap()
    }
}
