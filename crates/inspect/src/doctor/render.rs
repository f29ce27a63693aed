//! A diagnosis as text.

use std::fmt::{self, Display, Formatter};

use ringtune_core::Size;
use ringtune_core::text::{counted, joined};

use super::diagnosis::{Choice, Diagnosis, Usage};

impl Display for Diagnosis {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}", self.used)?;
        for (index, finding) in self.findings.iter().enumerate() {
            writeln!(formatter, "{}. {finding}\n", index + 1)?;
        }
        if self.findings.is_empty() {
            writeln!(formatter, "No findings.")?;
        }
        let is_new = |warning: &&String| self.findings.iter().all(|finding| finding.evidence != **warning);
        if let Some(warning) = self.first_warning.as_ref().filter(is_new) {
            writeln!(formatter, "NCCL's first warning: {warning}")?;
        }
        if !self.has_info {
            writeln!(formatter, "The log has no INFO lines. Run with NCCL_DEBUG=INFO for a full diagnosis.")?;
        }
        Ok(())
    }
}

impl Display for Usage {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let job = [
            self.ranks.map(|ranks| counted(ranks, "rank")),
            self.nodes.map(|nodes| counted(nodes, "node")),
            (self.hosts > 0).then(|| format!("logs of {}", counted(self.hosts, "host"))),
        ];
        let transports = self.transports.iter().map(|(name, count)| format!("{name} x{count}"));
        let variables = self.variables.iter().map(|(name, value)| format!("{name}={value}"));
        let next_line = format!("\n{:12}", "");
        let rows = [
            ("NCCL", joined(&self.versions, ", "), "not logged"),
            ("Job", joined(job.into_iter().flatten(), ", "), "not logged"),
            ("Network", joined(&self.networks, ", "), "not logged"),
            ("Transports", joined(transports, ", "), "no connection logged"),
            ("Channels", joined(&self.channels, ", "), "not logged"),
            ("Tuner", self.tuner.clone().unwrap_or_default(), "none logged"),
            (
                "Algorithms",
                joined(&self.algorithms, &next_line),
                "not logged; set NCCL_DEBUG_SUBSYS=INIT,ENV,TUNING",
            ),
            ("Variables", joined(variables, &next_line), "none logged"),
        ];
        for (label, text, absent) in rows {
            writeln!(formatter, "{label:12}{}", if text.is_empty() { absent } else { &text })?;
        }
        Ok(())
    }
}

impl Display for Choice {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        if let Some(collective) = self.collective {
            write!(formatter, "{collective} ")?;
        }
        write!(
            formatter,
            "{} to {}: {}/{}",
            Size(self.min_bytes),
            Size(self.max_bytes),
            self.algorithm,
            self.protocol
        )?;
        if let Some(channels) = self.channels {
            write!(formatter, ", up to {}", counted(channels, "channel"))?;
        }
        write!(formatter, " ({})", counted(self.calls, "call"))
    }
}
