//! How many connections a large job opens.

mod processes;

use processes::{Processes, needed, serve_if_rank};
use ringtune_engine::{Algorithm, Transport};

#[test]
fn sixty_four_ranks_open_only_what_their_schedule_uses() {
    serve_if_rank();
    let arguments = ["--exact", "sixty_four_ranks_open_only_what_their_schedule_uses", "--nocapture"];
    for transport in [Transport::Shm, Transport::Tcp] {
        for (algorithm, pairs) in
            [(Algorithm::Ring, 64), (Algorithm::Tree, 63), (Algorithm::RecursiveDoubling, 192)]
        {
            let held = Processes::run(64, transport, algorithm, &arguments).holdings();
            assert_eq!(held, needed(64, transport, algorithm), "{algorithm} on {transport}");
            assert_eq!(held.iter().map(|rank| rank.connections).sum::<usize>(), 2 * (pairs + 63));
        }
    }
}
