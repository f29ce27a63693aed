//! Sweeps, their tasks and their results: what the operator, the tuner and agents say to each other.
//!
//! **This crate is internal to ringtune,** and any release may change it.
//!
//! It does no I/O. Readers take bytes and return either a valid value or an
//! [`Invalid`](ringtune_core::Invalid) that names the field at fault.

mod agent;
mod check;
mod check_round;
mod from_jobs;
mod gain;
mod grid;
mod jobs;
mod network;
mod outcome;
mod pin;
mod pods;
mod recording;
mod search;
mod status;
mod sweep;
mod task;
mod trial;
mod validation;

pub use agent::{Assignment, Invitation, Join, Joined, Report, SweepToken};
pub use check::{
    CheckNode, CheckResults, CheckSpec, CheckStatus, NewCheck, NodeHealth, NodeResult, NodeVerdict,
    PairCoverage, RackRate, RailResult, Withdrawal,
};
pub use check_round::{
    AdapterState, CheckAssignment, CheckJoin, CheckReport, CheckSeat, CheckTask, GpuState, MAX_CHECKED_PARTS,
    NodeParts, Pairing, PcieState, Rail, SendOutcome, Throughput,
};
pub use from_jobs::{FromJobs, MAX_CALLS, MAX_USAGE_DAYS, SweepPlan, WeightedCall};
pub use gain::{Gain, MIN_GAIN, SweepGain, describe_speedup, round_speedup};
pub use grid::{Grid, GridRow};
pub use jobs::{
    JOB_TOKEN_VARIABLE, JobAnswer, JobState, JobSummary, MAX_DUMP_BYTES, SlowHost, derive_token, job_token,
    path_segment,
};
pub use network::{LinkMatrix, Network};
pub use outcome::{Offer, Outcome, Timing};
pub use pin::{Agreement, JobChoice, JobRole, Proposal};
pub use pods::{
    Amount, EnvSource, EnvVar, FieldPath, KeyIn, PullPolicy, RESERVED_VARIABLES, Resources, SecretName,
    TaintEffect, Toleration, TolerationOperator,
};
pub use recording::{
    Forced, Import, ImportedSweep, MAX_IMPORT_BYTES, RecordedTime, Recording, Testbed, is_shown_as,
};
pub use ringtune_diagnosis::{Culprit, Finding, FindingCode, Link, Severity, merge_findings};
pub use ringtune_workload::{
    Action, Flow, Group, Groups, MAX_TENSORS, Preset, Step, Tensor, Training, Transfer, Workload,
};
pub use search::Search;
pub use status::{
    Bound, Phase, Rejection, SizeResult, Stage, StepPoint, SweepStatus, Verdict, WorkloadResult,
};
pub use sweep::{Metadata, Sizes, Sweep, SweepSpec, WORKLOAD_SHARE};
pub use task::{CallSpec, CollectiveTask, Purpose, StepTask, Task};
pub use trial::{Finished, Trial};
pub use validation::MAX_WORKLOADS;
