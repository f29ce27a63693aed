//! A job of four ranks on two nodes, which check every result. `ringtune bench` stands in for it.

use std::time::Duration;

use ringtune_testkit::{Ended, Process};

use super::nodes::{NODES, Nodes, RANKS_PER_NODE, STALL};
use super::{Count, RunRecord, SLACK, within};

pub const RANKS: usize = NODES * RANKS_PER_NODE;
/// At a timeout, ranks take up to this long to find out whom they wait for.
const DIAGNOSIS_TIME: Duration = Duration::from_secs(5);
const SHORT_JOB_ROWS: usize = 8;

pub struct Training {
    pub ranks: Vec<Process>,
}

impl Training {
    fn start(nodes: &Nodes, rows: usize, stall: Duration) -> Self {
        let (meeting, seconds) = (nodes.next_meeting(), stall.as_secs());
        let bench = format!("bench all_reduce -b 4K -i 4K -e {}K -n 2 -T {seconds}", 4 * rows);
        let start = |rank| {
            nodes.start(rank / RANKS_PER_NODE, &format!("RANK={rank} WORLD_SIZE={RANKS} {meeting} {bench}"))
        };
        Self { ranks: (0..RANKS).map(start).collect() }
    }

    /// A job in the middle of calls that would go on for hours.
    pub fn under_way(nodes: &Nodes) -> Self {
        let mut complaints = String::new();
        // The timeout that makes faults cheap is short for starting on a busy machine.
        for _ in 0..5 {
            let mut job = Self::start(nodes, 10_000, STALL);
            let has_begun = |job: &Self| rows(&job.ranks[0].stdout()).next().is_some();
            within(STALL + SLACK, || has_begun(&job) || job.ranks.iter_mut().any(Process::has_ended));
            if has_begun(&job) {
                return job;
            }
            complaints.extend(job.ranks.iter().map(Process::stderr));
        }
        panic!("a job does not start:\n{complaints}");
    }

    /// Checks that all ranks but the `victim` fail in time and name a rank, and that all results until then were right.
    pub fn expect_failure(mut self, victim: Option<usize>, record: &RunRecord) {
        let victim = victim.map(|rank| self.ranks.remove(rank));
        for ended in self.await_ends(STALL + DIAGNOSIS_TIME, record) {
            if ended.code != Some(1)
                || !ended.stderr.lines().last().is_some_and(|error| error.contains("rank"))
            {
                record.violation(format!(
                    "a rank of a broken job left with {:?}: {}",
                    ended.code, ended.stderr
                ));
            }
        }
        victim.inspect(|victim| check_rows(&victim.stdout(), record));
    }

    /// Checks that a short job runs to its end, over shared memory too.
    pub fn expect_success(nodes: &Nodes, record: &RunRecord) {
        for (rank, ended) in
            Self::start(nodes, SHORT_JOB_ROWS, SLACK).await_ends(SLACK, record).iter().enumerate()
        {
            let is_whole =
                rows(&ended.stdout).count() == SHORT_JOB_ROWS && ended.stderr.contains("shared memory");
            if ended.code != Some(0) || (rank == 0 && !is_whole) {
                record.violation(format!("a rank of a sound job left with {ended:?}"));
            }
        }
    }

    fn await_ends(mut self, deadline: Duration, record: &RunRecord) -> Vec<Ended> {
        if !within(deadline + SLACK, || self.ranks.iter_mut().all(Process::has_ended)) {
            let logs: String = self.ranks.iter().map(Process::stderr).collect();
            record.violation(format!("a job's rank outlived its deadline:\n{logs}"));
            return Vec::new();
        }
        record.add(Count::Endings, self.ranks.len());
        self.ranks.into_iter().map(Process::wait).inspect(|ended| check_rows(&ended.stdout, record)).collect()
    }
}

/// The whole rows of the table that rank 0 prints.
fn rows(table: &str) -> impl Iterator<Item = &str> {
    table.split_inclusive('\n').filter(|line| line.ends_with('\n') && !line.starts_with('#'))
}

fn check_rows(table: &str, record: &RunRecord) {
    for row in rows(table) {
        let columns: Vec<_> = row.split_whitespace().collect();
        // The wrong elements, out of place and in place.
        match [columns[8], columns[12]] {
            ["0", "0"] => record.add(Count::Rows, 1),
            _ => record.violation(format!("a call that succeeded gave a wrong result: {row}")),
        }
    }
}
