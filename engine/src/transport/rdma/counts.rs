//! The work that RDMA takes. Unlike a time, it is the same on an emulated adapter as on a real one.

use std::ops::{Add, Sub};

/// Declares the counts, which add and subtract field by field.
macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        /// What one communicator has done by RDMA so far.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub struct RdmaCounts {
            $($(#[$doc])* pub $name: u64,)+
        }

        impl Add for RdmaCounts {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self { $($name: self.$name + other.$name,)+ }
            }
        }

        impl Sub for RdmaCounts {
            type Output = Self;

            fn sub(self, earlier: Self) -> Self {
                Self { $($name: self.$name - earlier.$name,)+ }
            }
        }
    };
}

counts! {
    /// The messages that it has sent.
    messages,
    /// The work requests that it has posted to send queues: data, notices, credits and flushes.
    requests,
    /// Those of them that held their data.
    inline_requests,
    /// The completions that it has taken, of both directions.
    completions,
    /// The bytes that it has sent from a slot, or has received in one though they had a destination.
    copied_bytes,
    /// The queue pairs that it has made.
    queue_pairs,
}
