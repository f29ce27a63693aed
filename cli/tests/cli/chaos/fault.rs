//! The kinds of fault, and the order that a seed gives them.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use super::{Random, Storage};

macro_rules! faults {
    ($($name:ident: $description:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Fault { $($name),* }

        impl Fault {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn description(self) -> &'static str {
                match self { $(Self::$name => $description),* }
            }
        }
    };
}

faults! {
    KillRank: "SIGKILL of a sweep's rank",
    FreezeRank: "SIGSTOP of a sweep's rank",
    KillJobRank: "SIGKILL of a job's rank",
    FreezeJobRank: "SIGSTOP of a job's rank",
    KillAgent: "SIGKILL of an agent",
    FreezeAgent: "SIGSTOP of an agent",
    ReplaceFrozenAgent: "SIGSTOP of an agent, which wakes after it is replaced",
    KillTuner: "SIGKILL of a tuner on PostgreSQL",
    KillSqliteTuner: "SIGKILL of a tuner on SQLite",
    FreezeTuner: "SIGSTOP of a tuner",
    PartitionSweep: "Partition between a sweep's ranks",
    PartitionJob: "Partition between a job's ranks",
    LoseAcknowledgement: "A report's acknowledgement lost",
    CutReport: "Connection cut while a report is written",
    CutReportCommit: "Connection cut after a report's COMMIT",
    CutPublish: "Connection cut at a publish",
    CutPin: "Connection cut at a pin",
    SilenceDatabase: "Connections to PostgreSQL silent",
    RestartPostgres: "PostgreSQL restarted",
    CrashPostgres: "PostgreSQL crashed and restarted",
    FillDisk: "Full disk under SQLite",
    FillSharedMemory: "Full `/dev/shm`",
}

impl Fault {
    /// `count` faults, in rounds that each hold every kind once. Each has a seed of its own, so that its
    /// victim and its moment do not depend on how the earlier ones went.
    pub fn plan(count: usize, seed: u64) -> Vec<(Self, u64)> {
        let mut random = Random::seed_from_u64(seed);
        let round = || {
            let mut round: Vec<_> = Self::ALL.iter().map(|fault| (*fault, random.random())).collect();
            round.shuffle(&mut random);
            round
        };
        std::iter::repeat_with(round).flatten().take(count).collect()
    }

    pub fn storage(self) -> Storage {
        match self {
            Self::KillSqliteTuner | Self::FillDisk => Storage::Sqlite,
            _ => Storage::Postgres,
        }
    }
}
