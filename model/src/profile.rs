//! Profiles: the published settings for one backend, fingerprint and shape.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::document::Document;
use crate::invalid::check_range;
use crate::{
    Algorithm, Backend, Candidate, Collective, Fingerprint, Invalid, MAX_RANKS, NcclVersion, Protocol, Size,
    Switches,
};

const FORMAT_VERSION: u32 = 1;

/// The kind and size of job that a profile is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Shape {
    /// The backend.
    pub backend: Backend,
    /// The number of nodes.
    pub nodes: u32,
    /// The number of ranks on all nodes together.
    pub ranks: u32,
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "backend={} nodes={} ranks={}", self.backend, self.nodes, self.ranks)
    }
}

/// The setting for one collective over a range of sizes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// The collective.
    pub collective: Collective,
    /// The smallest whole buffer that the rule covers.
    pub min_bytes: Size,
    /// The largest whole buffer that the rule covers.
    pub max_bytes: Size,
    /// The algorithm.
    pub algorithm: Algorithm,
    /// The protocol.
    pub protocol: Option<Protocol>,
    /// The most channels to use.
    pub channels: Option<u32>,
    /// The largest message to send.
    pub chunk_bytes: Option<Size>,
    /// Whatever else the backend offers.
    #[serde(default)]
    pub settings: Switches,
    /// The default's time over this setting's: the least of the sizes that confirmed the rule.
    pub speedup: Option<f64>,
    /// The least and the greatest that this speedup can be, with 95% confidence.
    pub speedup_interval: Option<[f64; 2]>,
    /// Whether it comes from imported runs that are too few to tell a gain from noise.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
}

impl Rule {
    /// A rule that applies `candidate` from `min_bytes` to `max_bytes`, both included.
    pub fn new(collective: Collective, min_bytes: Size, max_bytes: Size, candidate: Candidate) -> Self {
        let Candidate { algorithm, protocol, channels, chunk_bytes, settings } = candidate;
        Self {
            collective,
            min_bytes,
            max_bytes,
            algorithm,
            protocol,
            channels,
            chunk_bytes,
            settings,
            speedup: None,
            speedup_interval: None,
            unconfirmed: false,
        }
    }

    /// The setting that the rule applies.
    pub fn candidate(&self) -> Candidate {
        let Self { algorithm, protocol, channels, chunk_bytes, settings, .. } = *self;
        Candidate { algorithm, protocol, channels, chunk_bytes, settings }
    }

    /// Whether the rule applies to `collective` on a whole buffer of `bytes`.
    pub fn covers(&self, collective: Collective, bytes: u64) -> bool {
        self.collective == collective && (self.min_bytes.0..=self.max_bytes.0).contains(&bytes)
    }

    fn check(&self, Shape { backend, nodes, .. }: Shape) -> Result<(), Invalid> {
        if self.min_bytes > self.max_bytes {
            let problem = format!("{} is above maxBytes, {}", self.min_bytes, self.max_bytes);
            return Err(Invalid::new("minBytes", problem));
        }
        if self.channels.is_some() && !self.algorithm.takes_channels(nodes) {
            return Err(Invalid::new(
                "channels",
                format!("cannot be set for {} here; leave it out", self.algorithm),
            ));
        }
        self.candidate().check(backend, self.collective)
    }
}

/// The settings for one backend, fingerprint and shape. A call that no rule covers is left alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Profile {
    /// The version of this format.
    #[serde(default = "format_version")]
    pub format_version: u32,
    /// The cluster that published it.
    pub cluster: Option<String>,
    /// The revision that it belongs to.
    pub revision: Option<u64>,
    /// [`Profile::content_digest`] as it was when the profile was published.
    pub digest: Option<String>,
    /// The backend.
    pub backend: Backend,
    /// The number of nodes.
    pub nodes: u32,
    /// The number of ranks on all nodes together.
    pub ranks: u32,
    /// What it was measured on.
    pub fingerprint: Option<Fingerprint>,
    /// Environment variables for the whole process, under which the rules hold. `Cpu` reads none.
    #[serde(default, deserialize_with = "crate::variables::read_all")]
    pub env: BTreeMap<String, String>,
    /// The order of ranks in rings and trees. Without it, ranks are ordered by host.
    pub order: Option<Vec<u32>>,
    /// The names of the nodes that it was measured on, in their best order and in groups, for the rules that ask for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_order: Option<Vec<Vec<String>>>,
    /// Bucket sizes by workload name.
    #[serde(default)]
    pub buckets: BTreeMap<String, Size>,
    /// The rules, which do not overlap.
    pub rules: Vec<Rule>,
    /// What NCCL chose by itself at the sizes measured. Only the CSV export, which cannot leave a
    /// size alone, uses these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub defaults: Vec<Rule>,
}

fn format_version() -> u32 {
    FORMAT_VERSION
}

impl Profile {
    /// An unpublished profile that holds only `rules`.
    pub fn new(shape: Shape, rules: Vec<Rule>) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            cluster: None,
            revision: None,
            digest: None,
            backend: shape.backend,
            nodes: shape.nodes,
            ranks: shape.ranks,
            fingerprint: None,
            env: BTreeMap::new(),
            order: None,
            node_order: None,
            buckets: BTreeMap::new(),
            rules,
            defaults: Vec::new(),
        }
    }

    /// Reads and checks a YAML or JSON file that holds one profile or a list of them.
    pub fn read_all(bytes: &[u8]) -> Result<Vec<Self>, Invalid> {
        let document = Document::parse(bytes)?;
        let is_list = document.is_list();
        let profiles: Vec<Self> = if is_list { document.read()? } else { vec![document.read()?] };
        for (index, profile) in profiles.iter().enumerate() {
            let place = if is_list { format!("[{index}]") } else { String::new() };
            profile.check().map_err(|invalid| invalid.within(&place))?;
        }
        Ok(profiles)
    }

    /// The jobs that it is for.
    pub fn shape(&self) -> Shape {
        Shape { backend: self.backend, nodes: self.nodes, ranks: self.ranks }
    }

    /// One fact of its fingerprint, if it has that.
    pub fn fact(&self, name: &str) -> Option<&str> {
        self.fingerprint.as_ref()?.get(name)
    }

    /// Whether it comes from another benchmark's runs, and not from a sweep of ringtune's.
    pub fn is_imported(&self) -> bool {
        self.fact(Fingerprint::SOURCE).is_some()
    }

    /// The NCCL that it was measured on. One written by hand may name none, and then holds for any.
    pub fn nccl_version(&self) -> Option<NcclVersion> {
        self.fact(Fingerprint::NCCL_VERSION)?.parse().ok()
    }

    /// The rule for `collective` on a whole buffer of `bytes`, if there is one.
    pub fn rule_for(&self, collective: Collective, bytes: u64) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.covers(collective, bytes))
    }

    /// A hash of all that affects a run, and of nothing else: two profiles with one digest make
    /// the same choices, whatever their revision, rule order or speedups.
    pub fn content_digest(&self) -> String {
        let mut rules: Vec<_> = self.rules.iter().collect();
        rules.sort_by_key(|rule| (rule.collective.name(), rule.min_bytes));
        let rules: Vec<_> = rules
            .into_iter()
            .map(|rule| {
                let range = (rule.collective, rule.min_bytes, rule.max_bytes);
                json!([range, rule.algorithm, rule.protocol, rule.channels, rule.chunk_bytes, rule.settings])
            })
            .collect();
        let shape = (self.backend, self.nodes, self.ranks);
        let content =
            json!([shape, self.fingerprint, self.env, self.order, self.node_order, self.buckets, rules]);
        format!("sha256:{}", hex::encode(Sha256::digest(content.to_string())))
    }

    /// Checks that the profile can be applied as written.
    pub fn check(&self) -> Result<(), Invalid> {
        if self.format_version != FORMAT_VERSION {
            let problem = format!("{} is unknown; this version reads {FORMAT_VERSION}", self.format_version);
            return Err(Invalid::new("formatVersion", problem));
        }
        check_range("ranks", self.ranks, 1..=MAX_RANKS)?;
        check_range("nodes", self.nodes, 1..=self.ranks)?;
        if let Some(order) = &self.order {
            let mut sorted = order.clone();
            sorted.sort_unstable();
            if !sorted.into_iter().eq(0..self.ranks) {
                let problem = format!("must list each rank from 0 to {} once", self.ranks - 1);
                return Err(Invalid::new("order", problem));
            }
        }
        if let Some(version) = self.fact(Fingerprint::NCCL_VERSION) {
            version
                .parse::<NcclVersion>()
                .map_err(|problem| Invalid::new("fingerprint.ncclVersion", problem))?;
        }
        for (name, value) in &self.env {
            crate::variables::check(name, value).map_err(|invalid| invalid.within("env"))?;
        }
        for (field, rules) in [("rules", &self.rules), ("defaults", &self.defaults)] {
            for (index, rule) in rules.iter().enumerate() {
                rule.check(self.shape()).map_err(|invalid| invalid.within(&format!("{field}[{index}]")))?;
            }
        }
        self.check_node_order()?;
        self.check_overlaps()
    }

    fn check_node_order(&self) -> Result<(), Invalid> {
        let Some(groups) = &self.node_order else {
            return self.rules.iter().position(|rule| rule.settings.node_order).map_or(Ok(()), |index| {
                Err(Invalid::new(
                    format!("rules[{index}].settings.nodeOrder"),
                    "needs the profile's nodeOrder",
                ))
            });
        };
        let names = groups.iter().flatten();
        let counts = [names.clone().count(), BTreeSet::from_iter(names).len()];
        if counts != [self.nodes as usize; 2] || groups.iter().any(Vec::is_empty) {
            let problem = format!("must name {} different nodes, in groups that are not empty", self.nodes);
            return Err(Invalid::new("nodeOrder", problem));
        }
        Ok(())
    }

    fn check_overlaps(&self) -> Result<(), Invalid> {
        let mut rules: Vec<_> = self.rules.iter().enumerate().collect();
        rules.sort_by_key(|(_, rule)| (rule.collective, rule.min_bytes));
        for [(lower_index, lower), (index, rule)] in rules.array_windows() {
            if lower.covers(rule.collective, rule.min_bytes.0) {
                let problem = format!(
                    "overlaps rules[{lower_index}] at {} bytes; both bounds are inclusive",
                    rule.min_bytes.0
                );
                return Err(Invalid::new(format!("rules[{index}]"), problem));
            }
        }
        Ok(())
    }
}
