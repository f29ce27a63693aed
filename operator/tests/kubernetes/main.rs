//! ringtune as a platform engineer uses it, on three real nodes, with the chart's own RBAC.
//!
//! The tests take turns on one cluster, and none depends on another. To run some of them:
//!
//!     scripts/test --workspace --test kubernetes WORD

mod cluster;
mod training;
mod turns;

/// `scripts/test` knows the suite by this name.
#[path = "."]
mod kubernetes_suite {
    mod access;
    mod checks;
    mod clouds;
    mod disruptions;
    mod jobs;
    mod labelled;
    mod nccl;
    mod refusals;
    mod release;
    mod schedules;
    mod unplugging;
    mod upgrade;
}
