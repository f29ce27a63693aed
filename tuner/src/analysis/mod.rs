//! What stored trials say to a person: why a rule holds, how two sweeps differ, and what the link is like.

mod bounds;
mod changes;
mod comparison;
mod curves;
mod explanation;
mod figures;
mod fit;
mod probes;
mod rates;
mod recorded;
mod rule_evidence;
mod runners_up;
mod steps;
mod summary;
mod trials;

pub(crate) use bounds::add_bounds;
pub use changes::{ChangeSubject, ProfileChange, SettingChange};
pub(crate) use changes::{describe_buckets, describe_order};
pub use comparison::{Change, Comparison, SizeComparison};
pub(crate) use curves::{Curves, Point, Spread};
pub use explanation::{Explanation, Grounds};
pub use figures::ProfileFigures;
pub(crate) use figures::replaces;
pub use fit::{FittedLink, SharedFit};
pub(crate) use probes::probed_rates;
pub(crate) use rates::checked_rates;
pub use rates::{LinkRates, NodeRates};
pub use rule_evidence::RuleEvidence;
pub(crate) use rule_evidence::comparison_behind;
pub use runners_up::Tried;
pub(crate) use steps::comparable_steps;
pub use summary::Trend;
pub(crate) use summary::{
    CollectiveSummary, Origin, SizeBucket, by_collective, fingerprint_id, nearest_bucket,
};
