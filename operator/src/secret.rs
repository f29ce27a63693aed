//! The chart's Secrets. Helm must not make random values, or each upgrade would change them.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};

use crate::context::{OperatorContext, in_time};
use crate::settings::SecretCopies;
use crate::{Error, names};

/// A copy that someone deletes is back within this time.
const COPY_EVERY: Duration = Duration::from_secs(60);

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

/// Keeps the token in `RINGTUNE_READ_TOKEN` in a Secret of each namespace that jobs run in.
pub(crate) async fn share_read_token(context: &OperatorContext) -> Infallible {
    let given = context.settings.read_token_copies.as_ref().zip(std::env::var("RINGTUNE_READ_TOKEN").ok());
    let Some((SecretCopies { name, namespaces }, token)) = given else { return std::future::pending().await };
    let labels = Some(names::labels("credentials", name));
    let copy = Patch::Apply(Secret {
        metadata: ObjectMeta { name: Some(name.clone()), labels, ..Default::default() },
        data: Some([("token".into(), ByteString(token.into()))].into()),
        ..Default::default()
    });
    let options = PatchParams::apply(names::MANAGER).force();
    loop {
        for namespace in namespaces {
            let apply = async { Ok(context.api::<Secret>(namespace).patch(name, &options, &copy).await?) };
            if let Err(error) = in_time(apply).await {
                tracing::warn!("cannot write the Secret {namespace}/{name}: {error}; trying again");
            }
        }
        tokio::time::sleep(COPY_EVERY).await;
    }
}
