//! What a run has injected, checked and found.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::Fault;

macro_rules! counts {
    (needed { $($needed:ident: $one:literal,)* } incidental { $($incidental:ident: $other:literal,)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Count { $($needed,)* $($incidental,)* }

        impl Count {
            /// A run with every kind of fault has some of each, or else a check was idle.
            pub const NEEDED: &[Self] = &[$(Self::$needed),*];
            const ROWS: &[(Self, &str)] = &[$((Self::$needed, $one),)* $((Self::$incidental, $other),)*];
        }
    };
}

counts! {
    needed {
        Reports: "Reports acknowledged",
        Samples: "Samples acknowledged",
        Resent: "Reports that an agent sent again",
        Trials: "Stored trials compared with their reports",
        Published: "Sweeps that published",
        Rollbacks: "Rollbacks",
        Jobs: "Jobs pinned",
        Fetches: "Fetches verified",
        HeldPins: "Fetches by a job whose revision was not the newest job's",
        OutageFetches: "Known revisions and pins fetched with the database down",
        Unavailable: "Answers of 503 with `Retry-After`",
        Rows: "Results that jobs checked",
        Endings: "Processes that ended by their deadline",
    }
    incidental {
        LostTrials: "Trials lost to a fault",
        Failed: "Sweeps that failed, since faults left them nothing measured",
    }
}

#[derive(Default)]
pub struct RunRecord {
    faults: Mutex<BTreeMap<Fault, u64>>,
    counts: Mutex<BTreeMap<Count, u64>>,
    violations: AtomicUsize,
}

impl RunRecord {
    pub fn note_fault(&self, fault: Fault, took: Duration) {
        let mut faults = self.faults.lock().unwrap();
        *faults.entry(fault).or_default() += 1;
        eprintln!(
            "{:>5}  {:>5.1} s  {}",
            faults.values().sum::<u64>(),
            took.as_secs_f64(),
            fault.description()
        );
    }

    pub fn add(&self, count: Count, amount: usize) {
        *self.counts.lock().unwrap().entry(count).or_default() += amount as u64;
    }

    pub fn get(&self, count: Count) -> u64 {
        self.counts.lock().unwrap().get(&count).copied().unwrap_or(0)
    }

    pub fn violation(&self, what: impl Display) {
        eprintln!("VIOLATION: {what}");
        self.violations.fetch_add(1, SeqCst);
    }

    pub fn has_violations(&self) -> bool {
        self.violations.load(SeqCst) > 0
    }
}

/// Two Markdown tables.
impl Display for RunRecord {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults = self.faults.lock().unwrap();
        writeln!(out, "| Fault | Count |\n|---|--:|")?;
        for fault in Fault::ALL {
            writeln!(out, "| {} | {} |", fault.description(), faults.get(fault).unwrap_or(&0))?;
        }
        writeln!(out, "| **All** | {} |\n\n| Checked | Count |\n|---|--:|", faults.values().sum::<u64>())?;
        for (count, description) in Count::ROWS {
            writeln!(out, "| {description} | {} |", self.get(*count))?;
        }
        writeln!(out, "| **Violations** | {} |", self.violations.load(SeqCst))
    }
}
