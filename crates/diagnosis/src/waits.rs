//! Who waits for whom. The rank that a stalled rank waits for is often only waiting in its turn.

use ringtune_core::text::joined;

use crate::{Culprit, Finding, FindingCode};

const MAX_NAMED_RANKS: usize = 16;

/// What a rank is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RankState {
    /// It is in a call, and waits for this rank.
    WaitsFor(u32),
    /// It is in a call, and the wait cannot be followed further.
    Waits,
    /// It answers, and is in no call.
    Running,
    /// It does not answer.
    Silent,
    /// Its process, or its communicator, has ended.
    Gone,
}

/// The end of a chain of waits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stall {
    /// The rank there, in the caller's numbering.
    pub rank: u32,
    /// Its summary is a clause that begins with that rank's name, to fit into an error's message.
    pub finding: Finding,
}

/// Follows the waits from `rank`, which waits for `awaited`, to the rank at fault.
///
/// `state_of` is asked about each rank on the way once, and can end the search with an error. `locate` gives a rank's
/// global number and its host. In a deadlock, all ranks of the cycle are culprits.
pub fn follow_waits<E>(
    rank: u32,
    mut awaited: u32,
    mut state_of: impl FnMut(u32) -> Result<RankState, E>,
    locate: impl Fn(u32) -> Culprit,
) -> Result<Stall, E> {
    let global = |rank: &u32| locate(*rank).rank.unwrap_or(*rank);
    let mut chain = vec![rank];
    let (code, problem, culprits) = loop {
        let timeout =
            |problem: &str, culprits| (FindingCode::CollectiveTimeout, problem.to_owned(), culprits);
        if let Some(start) = chain.iter().position(|rank| *rank == awaited) {
            let mut cycle = joined(chain[start..].iter().take(MAX_NAMED_RANKS).map(global), ", ");
            if chain.len() - start > MAX_NAMED_RANKS {
                cycle += &format!(" and {} more", chain.len() - start - MAX_NAMED_RANKS);
            }
            let problem = format!(
                "is in a deadlock: ranks {cycle} wait for each other, so their calls differ or a link is down"
            );
            break timeout(&problem, chain[start..].to_vec());
        }
        match state_of(awaited)? {
            RankState::WaitsFor(next) => chain.push(std::mem::replace(&mut awaited, next)),
            RankState::Waits => break timeout("is waiting for another rank", Vec::new()),
            RankState::Running => {
                break timeout("is alive, but has not made the matching call", vec![awaited]);
            }
            RankState::Silent => break timeout("is frozen or unreachable", vec![awaited]),
            RankState::Gone => break (FindingCode::RankDied, "has died or left".into(), vec![awaited]),
        }
    };
    let host = locate(awaited).host.map_or(String::new(), |host| format!(" (on {})", host.escape_debug()));
    let summary = format!("rank {}{host} {problem}", global(&awaited));
    let evidence = format!("rank {}", joined(chain.iter().chain([&awaited]).map(global), " waits for rank "));
    let culprits = culprits.into_iter().map(&locate).collect();
    Ok(Stall { rank: awaited, finding: Finding::new(code, summary, evidence, culprits) })
}

#[cfg(test)]
mod tests {
    use super::RankState::*;
    use super::*;

    /// Rank 0 of a subgroup waits for its rank 1. The subgroup holds the job's ranks 10, 11 and so on.
    fn follow(others: &[RankState]) -> Finding {
        let locate = |rank| Culprit { rank: Some(10 + rank), ..Culprit::host(format!("host{rank}")) };
        follow_waits(0, 1, |rank| Ok::<_, ()>(others[rank as usize - 1]), locate).unwrap().finding
    }

    fn ranks(finding: &Finding) -> Vec<u32> {
        finding.culprits.iter().filter_map(|culprit| culprit.rank).collect()
    }

    #[test]
    fn the_culprit_is_at_the_end_of_the_chain() {
        let late = follow(&[WaitsFor(3), Silent, Running]);
        assert_eq!(late.summary, "rank 13 (on host3) is alive, but has not made the matching call");
        assert_eq!(late.evidence, "rank 10 waits for rank 11 waits for rank 13");
        assert_eq!((late.code, ranks(&late)), (FindingCode::CollectiveTimeout, vec![13]));
        let dead = follow(&[WaitsFor(2), Gone]);
        assert_eq!((dead.code, ranks(&dead)), (FindingCode::RankDied, vec![12]));
        assert_eq!(ranks(&follow(&[Silent])), [11]);
    }

    #[test]
    fn a_deadlock_names_its_cycle_and_not_the_ranks_that_wait_on_it() {
        assert_eq!(ranks(&follow(&[WaitsFor(2), WaitsFor(3), WaitsFor(2)])), [12, 13]);
        assert_eq!(ranks(&follow(&[WaitsFor(0)])), [10, 11]);
    }

    #[test]
    fn a_rank_that_only_waits_is_no_culprit() {
        assert_eq!(follow(&[WaitsFor(2), Waits]).culprits, []);
    }
}
