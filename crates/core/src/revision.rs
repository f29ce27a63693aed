//! Revisions, and the two files that a job gets one as: from `ringtune fetch` or from a ConfigMap.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Invalid, Profile, variables};

/// The file with the list of a revision's profiles.
pub const PROFILE_FILE: &str = "profile.json";
/// The file with a job's variables, which a shell can source.
pub const ENV_FILE: &str = "ringtune.env";
/// Where pods mount those files.
pub const DEFAULT_DIRECTORY: &str = "/ringtune";

const DIGEST_DIGITS: usize = 16;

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
///
/// Each publish makes a new one, which never changes. A job is pinned to one revision, so all of its ranks choose from
/// the same profiles whenever they start.
#[derive(Debug, Clone, PartialEq)]
pub struct Revision {
    /// Its number. Revision 0 is empty, and is what an untuned cluster has.
    pub number: u64,
    /// Its profiles, newest first.
    pub profiles: Vec<Profile>,
}

impl Revision {
    /// A short hash of its profiles' digests. A restored database gives old numbers to new revisions, and this
    /// tells them apart.
    pub fn digest(&self) -> String {
        let digests: String = self.profiles.iter().map(Profile::content_digest).collect();
        file_hash(digests.as_bytes())[..DIGEST_DIGITS].into()
    }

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

/// How people name a revision: `7`, or with its [digest](Revision::digest), `7@5d41402abc4b2a76`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RevisionName {
    /// Its number.
    pub number: u64,
    /// Its digest, if that is given.
    pub digest: Option<String>,
}

impl From<u64> for RevisionName {
    fn from(number: u64) -> Self {
        Self { number, digest: None }
    }
}

impl FromStr for RevisionName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, digest) =
            text.split_once('@').map_or((text, None), |(number, rest)| (number, Some(rest)));
        let is_digest =
            |text: &str| text.len() == DIGEST_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        match number.parse() {
            Ok(number) if digest.is_none_or(is_digest) => {
                Ok(Self { number, digest: digest.map(str::to_lowercase) })
            }
            _ => Err(format!(
                "{text:?} is not a revision's number, alone or with its digest as in 7@5d41402abc4b2a76"
            )),
        }
    }
}

impl fmt::Display for RevisionName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.number)?;
        self.digest.iter().try_for_each(|digest| write!(formatter, "@{digest}"))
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
