//! Rules: a setting for a range of sizes.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{Algorithm, Backend, Candidate, Collective, Invalid, Protocol, Size, Switches};

/// The setting for one collective over a range of sizes.
///
/// A profile is a list of rules that do not overlap. The engine and the plugin look up the one that
/// [covers](Self::covers) each call, and run its [candidate](Self::candidate). The speedup is only for people to read.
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

    pub(crate) fn check(&self, backend: Backend, nodes: u32) -> Result<(), Invalid> {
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
        check_speedup(self.speedup, self.speedup_interval)?;
        self.candidate().check(backend, self.collective)
    }
}

/// YAML has `.nan` and `.inf`, which JSON cannot pass on.
pub(crate) fn check_speedup(speedup: Option<f64>, interval: Option<[f64; 2]>) -> Result<(), Invalid> {
    let numbers = interval.into_iter().flatten().map(|bound| ("speedupInterval", bound));
    match numbers.chain(speedup.map(|number| ("speedup", number))).find(|(_, number)| !number.is_finite()) {
        Some((field, number)) => Err(Invalid::new(field, format!("{number} is not a finite number"))),
        None => Ok(()),
    }
}

pub(crate) fn check_overlaps(rules: &[Rule]) -> Result<(), Invalid> {
    let mut rules: Vec<_> = rules.iter().enumerate().collect();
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

/// The `newer` rules, and the parts of the earlier `rules` that lie outside the `decided` ranges.
pub fn overlay_rules(
    mut rules: Vec<Rule>,
    decided: &[(Collective, RangeInclusive<u64>)],
    newer: &[Rule],
) -> Vec<Rule> {
    for (collective, range) in decided {
        let (start, end) = (*range.start(), *range.end());
        let outside = |rule: Rule| {
            if rule.collective != *collective || rule.max_bytes.0 < start || rule.min_bytes.0 > end {
                return [Some(rule), None];
            }
            let below =
                (rule.min_bytes.0 < start).then(|| Rule { max_bytes: Size(start - 1), ..rule.clone() });
            [below, (rule.max_bytes.0 > end).then(|| Rule { min_bytes: Size(end + 1), ..rule })]
        };
        rules = rules.into_iter().flat_map(outside).flatten().collect();
    }
    rules.extend_from_slice(newer);
    join_neighbours(rules)
}

fn join_neighbours(mut rules: Vec<Rule>) -> Vec<Rule> {
    rules.sort_by_key(|rule| (rule.collective, rule.min_bytes));
    rules.dedup_by(|upper, lower| {
        let joins = (lower.collective, lower.candidate()) == (upper.collective, upper.candidate())
            && lower.unconfirmed == upper.unconfirmed
            && lower.max_bytes.0.checked_add(1) == Some(upper.min_bytes.0);
        if joins {
            lower.max_bytes = upper.max_bytes;
            if upper.speedup.is_some_and(|speedup| lower.speedup.is_none_or(|own| speedup < own)) {
                (lower.speedup, lower.speedup_interval) = (upper.speedup, upper.speedup_interval);
            }
        }
        joins
    });
    rules
}
