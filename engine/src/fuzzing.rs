//! The entry point of the fuzz target and of the property tests.

use ringtune_core::Backend;

use crate::control::invariants::check_readers;
use crate::planner::Planner;
use crate::transport::MessageHeader;

/// Panics unless every reader of the engine's connections refuses `bytes`, or makes something usable of them.
#[cfg_attr(not(feature = "fuzzing"), allow(unreachable_pub))]
pub fn check_wire(bytes: &[u8]) {
    check_readers(bytes, |roster| {
        for rank in 0..roster.ranks() {
            Planner::new(Backend::Cpu, rank, roster, &[]).unwrap();
            assert_eq!(roster.shares_memory(0, rank), roster.shares_memory(rank, 0));
            assert!(!roster.name(rank).contains(char::is_control));
        }
    });
    if let Some(header) = bytes.get(..MessageHeader::BYTES) {
        assert!(
            bytemuck::pod_read_unaligned::<MessageHeader>(header).describe(&Default::default()).is_ascii()
        );
    }
}
