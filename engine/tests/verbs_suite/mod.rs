//! The RDMA transport on real verbs. `scripts/test-verbs` runs these tests one at a time, in a guest with two Soft-RoCE
//! adapters on the two ends of one cable. With both adapters allowed, two ranks reach each other across that cable.

mod choices;
mod counts;
mod faults;
mod guest;
mod results;
