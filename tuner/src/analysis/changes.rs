//! What jobs get differently from two revisions. Pages and commands both show this.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

use ringtune_core::text::joined;
use ringtune_core::{Buckets, Candidate, Collective, Profile, Rule, Shape, Size};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::summary::fingerprint_id;

/// How the profile that jobs of one shape get differs between two revisions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProfileChange {
    /// The shape.
    #[serde(flatten)]
    pub shape: Shape,
    /// The id of the earlier profile's fingerprint. Without one, such jobs ran with their defaults.
    pub before: Option<String>,
    /// The same for the later profile.
    pub after: Option<String>,
    /// What differs.
    pub changes: Vec<SettingChange>,
}

/// One thing that a profile sets differently.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SettingChange {
    /// What it is about.
    pub subject: ChangeSubject,
    /// What it was, unless it was left alone.
    pub before: Option<String>,
    /// What it is, unless it is left alone.
    pub after: Option<String>,
}

/// What a [`SettingChange`] is about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind")]
pub enum ChangeSubject {
    /// The rule for a range of sizes.
    #[serde(rename_all = "camelCase")]
    Calls {
        /// The collective.
        collective: Collective,
        /// The smallest size.
        min_bytes: Size,
        /// The largest size.
        max_bytes: Size,
    },
    /// A workload's buckets and rules.
    Workload {
        /// Its name.
        name: String,
    },
    /// A variable, or the order of ranks or nodes.
    Setting {
        /// Its name.
        name: String,
    },
    /// A fact of the hardware or software that the profile was measured on.
    Fact {
        /// Its name.
        name: String,
    },
}

impl ProfileChange {
    /// By shape. It is empty if every call runs as it did.
    ///
    /// A profile is held against the one of the same hardware, or else against the one that such jobs get instead.
    pub fn all(before: &[Profile], after: &[Profile]) -> Vec<Self> {
        fn first(profiles: &[Profile], shape: Shape) -> Option<&Profile> {
            profiles.iter().find(|profile| profile.shape() == shape)
        }
        let mut changes = Vec::<Self>::new();
        let later = after.iter().map(|new| (Self::counterpart(before, new), Some(new)));
        let earlier = before.iter().map(|old| (Some(old), Self::counterpart(after, old)));
        // The order of a shape's profiles decides what a job gets that names no hardware.
        let served = after.iter().map(|new| (first(before, new.shape()), first(after, new.shape())));
        for change in later.chain(earlier).chain(served).filter_map(|(old, new)| Self::between(old, new)) {
            if !changes.contains(&change) {
                changes.push(change);
            }
        }
        changes.sort_by_key(|change| (change.shape.backend, change.shape.nodes, change.shape.ranks));
        changes
    }

    /// The one of `profiles` that stands in place of `profile`.
    pub(crate) fn counterpart<'a>(profiles: &'a [Profile], profile: &Profile) -> Option<&'a Profile> {
        let mut same_shape = profiles.iter().filter(|one| one.shape() == profile.shape());
        same_shape.clone().find(|one| one.fingerprint == profile.fingerprint).or(same_shape.next())
    }

    /// Between two profiles of one shape, unless they make the same choices.
    pub(crate) fn between(before: Option<&Profile>, after: Option<&Profile>) -> Option<Self> {
        let shape = before.or(after)?.shape();
        let untuned = Profile::new(shape, Vec::new());
        let (old, new) = (before.unwrap_or(&untuned), after.unwrap_or(&untuned));
        let mut changes = Vec::new();
        let mut compare = |subject, value: &dyn Fn(&Profile) -> Option<String>| {
            let (before, after) = (value(old), value(new));
            changes.extend((before != after).then_some(SettingChange { subject, before, after }));
        };
        if let Some((one, other)) = old.fingerprint.as_ref().zip(new.fingerprint.as_ref()) {
            for name in BTreeSet::from_iter(one.0.keys().chain(other.0.keys())) {
                compare(ChangeSubject::Fact { name: name.clone() }, &|side| side.fact(name).map(Into::into));
            }
        }
        let setting = |name: &str| ChangeSubject::Setting { name: name.into() };
        for name in BTreeSet::from_iter(old.env.keys().chain(new.env.keys())) {
            compare(setting(name), &|side| side.env.get(name).cloned());
        }
        compare(setting("order"), &|side| side.order.as_ref().map(|ranks| joined(ranks, ", ")));
        compare(setting("nodeOrder"), &|side| side.node_order.as_deref().map(describe_order));
        for name in BTreeSet::from_iter(old.buckets.keys().chain(new.buckets.keys())) {
            let subject = ChangeSubject::Workload { name: name.clone() };
            compare(subject, &|side| side.buckets.get(name).and_then(describe_buckets));
        }
        changes.extend(between(&old.rules, &new.rules).into_iter().map(|change| SettingChange {
            subject: ChangeSubject::Calls {
                collective: change.collective,
                min_bytes: Size(*change.bytes.start()),
                max_bytes: Size(*change.bytes.end()),
            },
            before: change.before.map(|candidate| candidate.to_string()),
            after: change.after.map(|candidate| candidate.to_string()),
        }));
        let [before, after] = [before, after].map(|side| side.map(fingerprint_id));
        (!changes.is_empty()).then_some(Self { shape, before, after, changes })
    }
}

impl ChangeSubject {
    /// What holds where a profile says nothing of it.
    pub fn unset(&self) -> &'static str {
        match self {
            Self::Calls { .. } | Self::Workload { .. } => "the default",
            Self::Setting { .. } | Self::Fact { .. } => "none",
        }
    }
}

impl fmt::Display for ChangeSubject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Calls { collective, min_bytes, max_bytes } if min_bytes == max_bytes => {
                write!(formatter, "{collective} at {min_bytes}")
            }
            Self::Calls { collective, min_bytes, max_bytes } => {
                write!(formatter, "{collective} from {min_bytes} to {max_bytes}")
            }
            Self::Workload { name } => write!(formatter, "Workload {name}"),
            Self::Setting { name } => formatter.write_str(name),
            Self::Fact { name } => write!(formatter, "Measured with {name}"),
        }
    }
}

impl fmt::Display for SettingChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [before, after] =
            [&self.before, &self.after].map(|side| side.as_deref().unwrap_or(self.subject.unset()));
        write!(formatter, "{}: {before} -> {after}", self.subject)
    }
}

impl fmt::Display for ProfileChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.shape)?;
        self.changes.iter().try_for_each(|change| write!(formatter, "\n  {change}"))
    }
}

pub(crate) fn describe_order(groups: &[Vec<String>]) -> String {
    joined(groups.iter().map(|group| group.join(", ")), " | ")
}

/// What `buckets` set. They set nothing where a sweep has found the framework's default best.
pub(crate) fn describe_buckets(buckets: &Buckets) -> Option<String> {
    let sizes = [("buckets of", buckets.bytes), ("gathers of", buckets.gather_bytes)];
    let sizes = sizes.into_iter().filter_map(|(what, size)| Some(format!("{what} {}", size?)));
    let rules = buckets.rules.iter().map(|rule| format!("{} by {}", rule.collective, rule.candidate()));
    Some(joined(sizes.chain(rules), "; ")).filter(|text| !text.is_empty())
}

/// One range of sizes. Without a candidate, the default runs.
#[derive(Debug, PartialEq)]
struct RuleChange {
    collective: Collective,
    bytes: RangeInclusive<u64>,
    before: Option<Candidate>,
    after: Option<Candidate>,
}

fn between(before: &[Rule], after: &[Rule]) -> Vec<RuleChange> {
    let edges = before.iter().chain(after).flat_map(|rule| {
        [(rule.collective, rule.min_bytes.0), (rule.collective, rule.max_bytes.0.saturating_add(1))]
    });
    let edges = Vec::from_iter(BTreeSet::from_iter(edges));
    let change = |&[(collective, start), (next, end)]: &[(Collective, u64); 2]| {
        let choice =
            |rules: &[Rule]| rules.iter().find(|rule| rule.covers(collective, start)).map(Rule::candidate);
        let (before, after) = (choice(before), choice(after));
        (collective == next && before != after).then(|| RuleChange {
            collective,
            bytes: start..=end - 1,
            before,
            after,
        })
    };
    let mut changes: Vec<_> = edges.array_windows().filter_map(change).collect();
    changes.dedup_by(|upper, lower| {
        let joins = (lower.collective, lower.before, lower.after)
            == (upper.collective, upper.before, upper.after)
            && lower.bytes.end() + 1 == *upper.bytes.start();
        if joins {
            lower.bytes = *lower.bytes.start()..=*upper.bytes.end();
        }
        joins
    });
    changes
}

#[cfg(test)]
mod tests {
    use ringtune_core::Algorithm::{Ring, Tree};
    use ringtune_core::Collective::{AllGather, AllReduce};

    use super::*;

    #[test]
    fn only_the_ranges_that_run_differently_are_listed() {
        let [ring, tree] = [Ring, Tree].map(Candidate::new);
        let rule = |collective, min, max, candidate| Rule::new(collective, Size(min), Size(max), candidate);
        let before =
            [rule(AllReduce, 10, 19, ring), rule(AllReduce, 20, 49, ring), rule(AllGather, 0, 9, ring)];
        let after =
            [rule(AllReduce, 0, 29, tree), rule(AllReduce, 30, 39, ring), rule(AllGather, 0, 9, ring)];
        let change = |bytes, before, after| RuleChange { collective: AllReduce, bytes, before, after };
        assert_eq!(
            between(&before, &after),
            [
                change(0..=9, None, Some(tree)),
                change(10..=29, Some(ring), Some(tree)),
                change(40..=49, Some(ring), None)
            ]
        );
        assert_eq!(between(&after, &after), []);
    }
}
