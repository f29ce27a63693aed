//! Traces, against the verifier's proofs.

use ringtune_core::{Algorithm, Collective};
use ringtune_schedule::{Layout, Pattern, QUEUE_DEPTH, Schedule, TracedMessage, trace, verify};

#[test]
fn a_ring_passes_each_block_to_the_next_rank() {
    let schedule =
        Schedule::new(Pattern::new(Collective::AllReduce, Algorithm::Ring), &Layout::flat(3)).unwrap();
    let frames = trace(&schedule).unwrap();
    assert_eq!(frames[0].holdings, [[1; 3], [2; 3], [4; 3]]);
    assert_eq!(frames[1].transfers[0], TracedMessage { from: 0, to: 1, blocks: vec![[2, 2]], reduces: true });
    assert_eq!(frames[1].holdings, [[1, 5, 1], [2, 2, 3], [6, 4, 4]]);
    assert!(frames[3].transfers.iter().all(|transfer| !transfer.reduces));
}

#[test]
fn every_trace_has_the_proved_steps_and_blocks_and_ends_with_the_result() {
    let layouts = (2..=16).flat_map(|ranks| {
        let all = Vec::from_iter(0..ranks);
        [Layout::flat(ranks), Layout::grouped(&Vec::from_iter(all.chunks(3).map(Vec::from))).unwrap()]
    });
    for layout in layouts {
        for &collective in Collective::ALL {
            for &algorithm in Algorithm::for_collective(collective) {
                let receiver = u32::from(collective == Collective::SendRecv);
                let pattern = Pattern { receiver, ..Pattern::new(collective, algorithm) };
                let schedule = Schedule::new(pattern, &layout).unwrap();
                let (proof, frames) = (verify(&schedule, QUEUE_DEPTH).unwrap(), trace(&schedule).unwrap());
                let case = format!("{pattern:?} on {layout:?}");
                assert_eq!(frames.len(), proof.steps as usize + 1, "{case}");
                let (last, everyone) = (&frames[frames.len() - 1].holdings, (1 << layout.ranks()) - 1);
                for (rank, holding) in last.iter().enumerate() {
                    let sent = frames
                        .iter()
                        .flat_map(|frame| &frame.transfers)
                        .filter(|one| one.from == rank as u32);
                    assert_eq!(
                        sent.map(|one| one.blocks.len() as u32).sum::<u32>(),
                        proof.blocks_sent[rank],
                        "{case}"
                    );
                    for (block, held) in holding.iter().enumerate() {
                        let expected = match collective {
                            Collective::AllGather | Collective::AllToAll => 1 << block,
                            Collective::ReduceScatter if block != rank => continue,
                            Collective::Reduce if rank > 0 => continue,
                            Collective::SendRecv if rank > 1 => 0,
                            Collective::Broadcast | Collective::SendRecv => 1,
                            _ => everyone,
                        };
                        assert_eq!(*held, expected, "block {block} of rank {rank} in {case}");
                    }
                }
            }
        }
    }
}
