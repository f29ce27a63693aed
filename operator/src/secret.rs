//! The chart's hook. Rendering a chart must not make random values, or each upgrade would change them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};

use crate::context::in_time;
use crate::{Error, names};

/// Creates a Secret in the pod's namespace with a random value for each key, unless it exists.
/// No release owns it, so it outlives an uninstall, as the database's volume does.
pub async fn create_secret(name: &str, keys: &[String]) -> Result<(), Error> {
    let mut values = BTreeMap::new();
    for key in keys {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes)
            .map_err(|error| Error::Impossible(format!("no random numbers: {error}")))?;
        values.insert(key.clone(), hex::encode(bytes));
    }
    let labels = Some(names::labels("credentials", name));
    let metadata = ObjectMeta { name: Some(name.into()), labels, ..Default::default() };
    let secret = Secret { metadata, string_data: Some(values), ..Default::default() };
    let api = Api::default_namespaced(kube::Client::try_default().await?);
    match in_time(async { Ok(api.create(&PostParams::default(), &secret).await?) }).await {
        Ok(_) => tracing::info!("created the Secret {name}"),
        Err(error) if error.is_conflict() => tracing::info!("the Secret {name} exists, and stays as it is"),
        Err(error) => return Err(error),
    }
    Ok(())
}
