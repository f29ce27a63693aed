//! Revisions, and the two files that a job gets one as: from `ringtune fetch` or from a ConfigMap.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Invalid, Profile, variables};

/// The file with the list of a revision's profiles.
pub const PROFILE_FILE: &str = "profile.json";
/// The file with a job's variables, which a shell can source.
pub const ENV_FILE: &str = "ringtune.env";
/// Where pods mount those files.
pub const DEFAULT_DIRECTORY: &str = "/ringtune";

/// A name that profiles have been published under.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    /// The name.
    pub name: String,
    /// The revision that new jobs get.
    pub current_revision: u64,
    /// The highest revision. It differs from the current one after a rollback.
    pub latest_revision: u64,
}

/// All of a cluster's profiles at one time.
#[derive(Debug, Clone, PartialEq)]
pub struct Revision {
    /// Its number. Revision 0 is empty, and is what an untuned cluster has.
    pub number: u64,
    /// Its profiles, newest first.
    pub profiles: Vec<Profile>,
}

impl Revision {
    /// The name and text of each file, for a job that will find them in `directory`. The
    /// environment file, which points to the other, comes last. `gpu` is the model that the whole job is taken to have.
    pub fn job_files(
        &self,
        cluster: &str,
        directory: &str,
        gpu: Option<&str>,
    ) -> Result<[(&'static str, String); 2], Invalid> {
        let profiles = serde_json::to_string(&self.profiles).map_err(|error| Invalid::new("", error))? + "\n";
        let variables = [
            ("RINGTUNE_CLUSTER", cluster.to_owned()),
            ("RINGTUNE_REVISION", self.number.to_string()),
            ("RINGTUNE_PROFILE_SHA256", file_hash(profiles.as_bytes())),
            ("RINGTUNE_PROFILE", format!("{}/{PROFILE_FILE}", directory.trim_end_matches('/'))),
        ];
        let variables = variables.into_iter().chain(gpu.map(|model| ("RINGTUNE_GPU", model.to_owned())));
        let lines = variables.map(|(name, value)| variables::export_line(name, &value));
        let environment = lines.collect::<Result<_, _>>()?;
        Ok([(PROFILE_FILE, profiles), (ENV_FILE, environment)])
    }
}

/// What `sha256sum` prints for a file.
pub fn file_hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Reads the `NAME=value` words of an environment file. Quotes are a shell's, and nothing is expanded.
pub fn read_env_file(bytes: &[u8]) -> Result<Vec<(String, String)>, Invalid> {
    let whole = |problem: String| Invalid::new("", problem);
    let text = crate::document::decode(bytes).map_err(whole)?.replace("\r\n", "\n");
    let words = shlex::split(&text).ok_or_else(|| whole("has a quote that is never closed".into()))?;
    let variable = |word: &String| match word.split_once('=') {
        Some((name, value)) if variables::is_name(name) && !value.contains('\0') => {
            Ok((name.into(), value.into()))
        }
        _ => Err(whole(format!("{word:?} is not of the form NAME=value"))),
    };
    words.iter().filter(|word| *word != "export").map(variable).collect()
}
