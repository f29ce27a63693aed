//! The verifier rejects schedules that are broken on purpose.

use ringtune_core::{Algorithm, Collective};
use ringtune_schedule::Buffer::{Input, Output, Scratch};
use ringtune_schedule::{Flaw, Layout, Pattern, QUEUE_DEPTH, Schedule, Step, verify};

fn schedule(collective: Collective, algorithm: Algorithm, ranks: u32) -> Schedule {
    Schedule::new(Pattern::new(collective, algorithm), &Layout::flat(ranks)).unwrap()
}

/// The flaw in a one-block AllReduce whose ranks run `steps`.
fn flaw_of(ranks: u32, steps: impl Fn(u32) -> Vec<Step>) -> Flaw {
    let mut schedule = schedule(Collective::AllReduce, Algorithm::OneShot, ranks);
    for (rank, program) in (0..).zip(&mut schedule.programs) {
        program.steps = steps(rank);
    }
    verify(&schedule, QUEUE_DEPTH).unwrap_err()
}

fn send(peer: u32) -> Step {
    Step::read(Input.block(0)).send(peer)
}

fn add(peer: u32) -> Step {
    Step::receive(peer).reduce(Input.block(0)).store(Output.block(0))
}

#[test]
fn a_lost_contribution() {
    let flaw = flaw_of(2, |rank| vec![send(1 - rank), Step::receive(1 - rank).store(Output.block(0))]);
    assert_eq!(flaw, Flaw::Missing { rank: 0, contributor: 0 });
}

#[test]
fn a_contribution_counted_twice() {
    let again = Step::read(Input.block(0)).reduce(Output.block(0)).store(Output.block(0));
    let flaw = flaw_of(2, |rank| vec![send(1 - rank), add(1 - rank), again]);
    assert_eq!(flaw, Flaw::CountedTwice { rank: 1, contributor: 1 });
}

#[test]
fn both_ranks_receiving_first() {
    let flaw = flaw_of(2, |rank| vec![add(1 - rank).complete(true), send(1 - rank)]);
    assert_eq!(flaw, Flaw::Deadlock { waits: vec![(0, 1), (1, 0)] });
}

#[test]
fn a_deadlock_that_only_the_real_queue_depth_shows() {
    let mut deep = schedule(Collective::AllReduce, Algorithm::OneShot, 2);
    for program in &mut deep.programs {
        program.steps[1].lag = QUEUE_DEPTH as u32;
    }
    assert!(verify(&deep, QUEUE_DEPTH + 1).is_ok());
    assert!(matches!(verify(&deep, QUEUE_DEPTH), Err(Flaw::Deadlock { .. })));
}

#[test]
fn an_input_overwritten_only_in_place() {
    let keep = |peer| Step::receive(peer).store(Output.block(0));
    let finish = Step::read(Input.block(0)).reduce(Output.block(0)).complete(true).store(Output.block(0));
    let flaw = flaw_of(2, |rank| vec![send(1 - rank), keep(1 - rank), finish]);
    assert_eq!(flaw, Flaw::Overwritten { rank: 1, buffer: Input, block: 0 });
}

#[test]
fn scratch_overwritten_by_the_next_round() {
    let park = |peer| Step::receive(peer).store(Scratch.block(0));
    let finish = Step::read(Scratch.block(0)).reduce(Input.block(0)).complete(true).store(Output.block(0));
    let flaw = flaw_of(2, |rank| vec![send(1 - rank), park(1 - rank), finish.lag(1)]);
    assert!(matches!(flaw, Flaw::Overwritten { buffer: Scratch, .. }), "{flaw}");
}

#[test]
fn ranks_that_add_in_different_orders() {
    let flaw = flaw_of(3, |rank| {
        let (next, last) = ((rank + 1) % 3, (rank + 2) % 3);
        vec![send(next), send(last), add(next), add(last).reduce(Output.block(0)).complete(true)]
    });
    assert_eq!(flaw, Flaw::DifferentBits { rank: 1, block: 0 });
}

#[test]
fn an_average_that_is_never_divided() {
    assert_eq!(flaw_of(2, |rank| vec![send(1 - rank), add(1 - rank)]), Flaw::Average { rank: 0 });
}

#[test]
fn a_message_left_in_its_queue() {
    let flaw = flaw_of(2, |rank| vec![send(1 - rank), send(1 - rank), add(1 - rank).complete(true)]);
    assert_eq!(flaw, Flaw::Unreceived { sender: 0, receiver: 1 });
}

#[test]
fn steps_that_leave_their_buffers() {
    for step in [send(2), Step::read(Input.block(1)).store(Output.block(1)), add(1).store(Input.block(0))] {
        assert!(matches!(flaw_of(2, |_| vec![step]), Flaw::Malformed { rank: 0, step: 0, .. }), "{step:?}");
    }
}

#[test]
fn a_share_in_the_wrong_place() {
    let mut gather = schedule(Collective::AllGather, Algorithm::Direct, 3);
    let steps = &mut gather.programs[0].steps;
    (steps[3].store, steps[4].store) = (steps[4].store, steps[3].store);
    assert_eq!(verify(&gather, QUEUE_DEPTH), Err(Flaw::WrongOutput { rank: 0, block: 1 }));
}

#[test]
fn any_dropped_step_or_changed_peer_of_any_algorithm() {
    let ranks = 6;
    for collective in Collective::ALL {
        for algorithm in Algorithm::for_collective(*collective) {
            let sound = schedule(*collective, *algorithm, ranks);
            for (rank, program) in sound.programs.iter().enumerate() {
                for (index, step) in program.steps.iter().enumerate() {
                    let mut dropped = sound.clone();
                    dropped.programs[rank].steps.remove(index);
                    let mut redirected = sound.clone();
                    redirected.programs[rank].steps[index].send =
                        Some(step.send.map_or(0, |peer| (peer + 1) % ranks));
                    for broken in [dropped, redirected] {
                        assert!(
                            verify(&broken, QUEUE_DEPTH).is_err(),
                            "{collective} {algorithm} {rank} {step:?}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn a_result_that_can_overwrite_an_input_which_another_rank_still_reads() {
    let keep = |peer| Step::receive(peer).store(Scratch.block(0));
    let finish = |peer| add(peer).reduce(Scratch.block(0)).complete(true);
    // Rank 0 lends its input to both others, and takes the result from only one of them.
    let flaw = flaw_of(3, |rank| match rank {
        0 => vec![send(1), send(2), Step::receive(1).store(Output.block(0))],
        1 => vec![send(2), add(2).store(Scratch.block(0)), finish(0).send(0)],
        _ => {
            let own = Step::read(Input.block(0)).reduce(Scratch.block(0)).store(Scratch.block(0));
            vec![send(1), keep(1), own, finish(0)]
        }
    });
    assert_eq!(flaw, Flaw::WrongDelivery { sender: 1, receiver: 0 });
}

#[test]
fn a_share_that_is_delivered_to_a_rank_which_stores_it_elsewhere() {
    let mut gather = schedule(Collective::AllGather, Algorithm::Direct, 2);
    let steps = &mut gather.programs[0].steps;
    steps.pop();
    steps.push(Step::receive(1).store(Scratch.block(1)));
    steps.push(Step::read(Scratch.block(1)).store(Output.block(1)));
    assert_eq!(verify(&gather, QUEUE_DEPTH), Err(Flaw::WrongDelivery { sender: 1, receiver: 0 }));
}

#[test]
fn a_share_that_can_be_overwritten_while_it_is_lent() {
    let mut scatter = schedule(Collective::ReduceScatter, Algorithm::Direct, 2);
    // Rank 1 returns the whole sum of share 0 before it has read a second copy of rank 0's term.
    let (term, sum) = (Step::read(Input.block(0)).send(1), Step::receive(0).reduce(Input.block(0)));
    let other = Step::read(Input.block(1)).send(1);
    scatter.programs[0].steps = vec![term, term, other, Step::receive(1).store(Output.block(0))];
    scatter.programs[1].steps = vec![
        sum.complete(true).send(0),
        Step::receive(0).store(Scratch.block(0)),
        Step::read(Scratch.block(0)).store(Scratch.block(1)),
        Step::receive(0).reduce(Input.block(1)).complete(true).store(Output.block(0)),
    ];
    assert_eq!(
        verify(&scatter, QUEUE_DEPTH),
        Err(Flaw::OverwrittenWhileLent { rank: 0, buffer: Output, block: 0 })
    );
}
