//! The one form of every diagnosis.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;

use ringtune_core::limits::{MAX_NAME_BYTES, MAX_TEXT_BYTES, check_each, check_printable};
use ringtune_core::text::joined;
use ringtune_core::{Invalid, MAX_RANKS};
use serde::{Deserialize, Serialize};

use crate::{FindingCode, Severity};

/// Text names this many culprits, and counts the rest.
const MAX_SHOWN_CULPRITS: usize = 8;

/// One fault: its cause, its evidence, who is at fault and what to do.
///
/// Logs, probes and the engine all report in this form. A list of findings begins with the root cause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// Its kind.
    pub code: FindingCode,
    /// How grave it is.
    pub severity: Severity,
    /// What happened, in one sentence.
    pub summary: String,
    /// The line of a log, or the measurement, that shows it.
    pub evidence: String,
    /// The name of that line's file. It is empty for a measurement.
    pub file: String,
    /// That line's number. It is 0 for a measurement.
    pub line: u64,
    /// What to do.
    pub advice: String,
    /// Who is at fault. It is empty where the evidence does not decide.
    #[serde(default)]
    pub culprits: Vec<Culprit>,
}

/// What is at fault, as far as it is known. A rank that only waited, or failed in consequence, is no culprit.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Culprit {
    /// The job's global rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The host's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The GPU's index on its host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<u32>,
    /// The network adapter's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adapter: Option<String>,
    /// The host at the other end of a link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<String>,
}

impl Culprit {
    /// A whole host.
    pub fn host(name: impl Into<String>) -> Self {
        Self { host: Some(name.into()), ..Self::default() }
    }

    fn check(&self) -> Result<(), Invalid> {
        [("host", &self.host), ("adapter", &self.adapter), ("peer", &self.peer)].into_iter().try_for_each(
            |(field, name)| check_printable(field, name.as_deref().unwrap_or_default(), MAX_NAME_BYTES),
        )
    }
}

impl Finding {
    /// A finding with the severity and the advice of its `code`.
    pub fn new(
        code: FindingCode,
        summary: impl Into<String>,
        evidence: impl Into<String>,
        culprits: Vec<Culprit>,
    ) -> Self {
        let (summary, evidence, advice) = (summary.into(), evidence.into(), code.advice().into());
        Self {
            code,
            severity: code.severity(),
            summary,
            evidence,
            file: String::new(),
            line: 0,
            advice,
            culprits,
        }
    }

    /// Checks that its text is fit to store and to print.
    pub fn check(&self) -> Result<(), Invalid> {
        let Self { summary, evidence, file, advice, .. } = self;
        [("summary", summary), ("evidence", evidence), ("file", file), ("advice", advice)]
            .into_iter()
            .try_for_each(|(field, text)| check_printable(field, text, MAX_TEXT_BYTES))?;
        check_each("culprits", &self.culprits, MAX_RANKS as usize, Culprit::check)
    }

    /// The evidence, after its file and line if it has them.
    pub fn located_evidence(&self) -> String {
        match self.line {
            0 => self.evidence.clone(),
            line => format!("{}:{line}: {}", self.file, self.evidence),
        }
    }

    /// The first few culprits in words, if there are any.
    pub fn describe_culprits(&self) -> Option<String> {
        let shown = joined(self.culprits.iter().take(MAX_SHOWN_CULPRITS), "; ");
        match self.culprits.len() {
            0 => None,
            1..=MAX_SHOWN_CULPRITS => Some(shown),
            count => Some(format!("{shown}; and {} more", count - MAX_SHOWN_CULPRITS)),
        }
    }
}

/// The findings of several nodes as one list, with errors before warnings.
///
/// Findings that say the same become one, with the first one's evidence and the culprits of all.
pub fn merge_findings(findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
    let mut merged = Vec::<Finding>::new();
    for finding in findings {
        let says_the_same = |known: &&mut Finding| {
            (known.code, known.severity, &known.summary, &known.advice)
                == (finding.code, finding.severity, &finding.summary, &finding.advice)
        };
        match merged.iter_mut().find(says_the_same) {
            Some(known) => known.culprits.extend(finding.culprits),
            None => merged.push(finding),
        }
    }
    for finding in &mut merged {
        let mut seen = BTreeSet::new();
        finding.culprits.retain(|culprit| seen.insert(culprit.clone()));
    }
    merged.sort_by_key(|finding| Reverse(finding.severity));
    merged
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, severity, summary, advice, .. } = self;
        write!(formatter, "{severity} {code}: {summary}\n   {}", self.located_evidence())?;
        if let Some(culprits) = self.describe_culprits() {
            write!(formatter, "\n   At fault: {culprits}")?;
        }
        write!(formatter, "\n   Remedy: {advice}")
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.rank.map(|rank| format!("rank {rank}")),
            self.host.as_ref().map(|host| format!("host {host}")),
            self.gpu.map(|gpu| format!("GPU {gpu}")),
            self.adapter.as_ref().map(|adapter| format!("adapter {adapter}")),
            self.peer.as_ref().map(|peer| format!("link to {peer}")),
        ];
        formatter.write_str(&joined(parts.into_iter().flatten(), ", "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn on(host: &str, code: FindingCode) -> Finding {
        Finding::new(code, "It broke.", format!("{host} says so"), vec![Culprit::host(host)])
    }

    #[test]
    fn merging_keeps_every_bad_host_and_puts_errors_first() {
        let (gdr, shm) = (FindingCode::GdrOff, FindingCode::ShmTooSmall);
        let other_remedy = Finding { advice: "Unset it.".into(), ..on("d", gdr) };
        let merged = merge_findings([on("a", gdr), on("b", shm), on("c", gdr), on("a", gdr), other_remedy]);
        let found = Vec::from_iter(merged.iter().map(|one| (one.code, one.describe_culprits().unwrap())));
        assert_eq!(found, [(shm, "host b".into()), (gdr, "host a; host c".into()), (gdr, "host d".into())]);
    }

    #[test]
    fn a_finding_stored_without_culprits_reads_and_keeps_its_keys() {
        let mut stored = json!({"code": "p2p-off", "severity": "Warning", "summary": "s", "evidence": "e",
            "file": "rank-0.log", "line": 7, "advice": "a"});
        let finding: Finding = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(finding.to_string(), "Warning p2p-off: s\n   rank-0.log:7: e\n   Remedy: a");
        stored["culprits"] = json!([]);
        assert_eq!(json!(finding), stored);
    }

    #[test]
    fn a_culprit_has_only_the_keys_that_are_known() {
        let culprit = Culprit { rank: Some(3), peer: Some("b".into()), ..Culprit::host("a") };
        assert_eq!(json!(culprit), json!({"rank": 3, "host": "a", "peer": "b"}));
        assert_eq!(culprit.to_string(), "rank 3, host a, link to b");
    }
}
