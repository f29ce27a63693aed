//! A call that has run before allocates nothing, whatever its size.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use common::{TRANSPORTS, connected, options};
use ringtune_engine::*;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every request goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the contract of `alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the contract of `dealloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn calls_allocate_nothing_once_their_plans_and_connections_exist() {
    for transport in TRANSPORTS {
        let allocations = connected(3, &options(transport), |mut rank| {
            let (input, mut output) = (vec![1_f32; 3 << 20], vec![0_f32; 3 << 20]);
            let mut run_everything = |count: usize| {
                let before = ALLOCATIONS.get();
                for &collective in Collective::ALL {
                    for &algorithm in Algorithm::for_collective(collective) {
                        let candidate = Candidate { channels: Some(2), ..Candidate::new(algorithm) };
                        rank.force(collective, Some(candidate)).unwrap();
                        let (input, output) = (&input[..count], &mut output[..count]);
                        match collective {
                            Collective::Barrier => {
                                // The others wait long enough to fall asleep.
                                std::thread::sleep(Duration::from_millis(5 * u64::from(rank.rank())));
                                rank.barrier()
                            }
                            Collective::SendRecv => {
                                rank.send_recv(input, (rank.rank() + 1) % 3, output, (rank.rank() + 2) % 3)
                            }
                            _ => {
                                let data = Buffers::InPlace(bytemuck::cast_slice_mut(output));
                                rank.run(Call::new(collective, DataType::F32), data)
                            }
                        }
                        .unwrap();
                    }
                }
                ALLOCATIONS.get() - before
            };
            assert!(run_everything(300) > 0, "the counter must see the first calls' plans");
            [3, 3000, 3 << 20].map(run_everything)
        });
        assert_eq!(allocations, [[0; 3]; 3], "{transport}");
    }
}
