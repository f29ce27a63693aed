//! What every stage of the search reads.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use ringtune_api::{CollectiveTask, Group, SweepSpec};
use ringtune_core::{Fingerprint, Profile, Shape};

use crate::cell::SizeCell;
use crate::exclusions::ExcludedSettings;
use crate::exploring::{Contender, Explorer, contenders};
use crate::fabric::{Fabric, probed_links};
use crate::history::{Env, History};
use crate::plan::{Repeats, SAMPLES_PER_CELL};
use crate::posterior::{Observed, Posterior};
use crate::space::{Space, overrides_run_time_choice};

/// The latest result of a pure function.
struct Memo<K, V>(RefCell<Option<(K, Arc<V>)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::new(None))
    }
}

impl<K: PartialEq, V> Memo<K, V> {
    /// `make` gets the result that it replaces.
    fn get(&self, key: K, make: impl FnOnce(Option<&V>) -> V) -> Arc<V> {
        let value = match self.0.take() {
            Some((own, value)) if own == key => value,
            previous => Arc::new(make(previous.as_ref().map(|(_, value)| &**value))),
        };
        self.0.replace(Some((key, value.clone())));
        value
    }
}

/// Saves working out the same thing for each trial, and changes no decision. It holds until the next probe or survey.
#[derive(Default)]
pub(crate) struct SearchCache {
    fabric: Memo<(), Fabric>,
    space: Memo<Env, Space>,
    posterior: Memo<usize, Posterior>,
    round: Memo<(u32, usize), Vec<CollectiveTask>>,
    contenders: Memo<(usize, usize), Vec<Option<Contender>>>,
}

impl SearchCache {
    /// For a replay, whose settings are those of its grid.
    pub(crate) fn with_space(space: Space) -> Self {
        Self { space: Memo(RefCell::new(Some((Env::new(), Arc::new(space))))), ..Self::default() }
    }
}

/// A sweep at the moment of one decision.
pub(crate) struct SearchContext<'a> {
    pub(crate) spec: &'a SweepSpec,
    /// What its nodes joined with.
    pub(crate) fingerprint: Option<&'a Fingerprint>,
    pub(crate) cells: &'a [SizeCell],
    pub(crate) history: &'a History,
    /// An earlier sweep of the same hardware. It guides the search, and proves nothing.
    pub(crate) earlier: &'a History,
    /// The profiles that the cluster's jobs get now.
    pub(crate) published: &'a [Profile],
    pub(crate) exclusions: ExcludedSettings,
    /// The part of the budget that is for sizes, and the share of that which is used.
    pub(crate) budget_seconds: f64,
    pub(crate) spent: f64,
    pub(crate) repeats: Repeats,
    /// Whether a small gain needs a third confirmation.
    pub(crate) confirms_thrice: bool,
    pub(crate) cache: &'a SearchCache,
}

impl SearchContext<'_> {
    pub(crate) fn micros_per_cell(&self) -> f64 {
        self.budget_seconds * 1e6 / self.cells.len() as f64
    }

    pub(crate) fn sample_micros(&self) -> u32 {
        (self.micros_per_cell() / SAMPLES_PER_CELL).clamp(200.0, 10_000.0) as u32
    }

    pub(crate) fn fabric(&self) -> Arc<Fabric> {
        self.cache.fabric.get((), |_| Fabric::new(&probed_links(&self.history.probes)))
    }

    pub(crate) fn space(&self, env: &Env) -> Arc<Space> {
        let offer = |cell: &SizeCell| self.history.offer(cell.centre.series(), env);
        let uses_rdma = self.fingerprint.is_some_and(|facts| facts.get(Fingerprint::RDMA).is_some());
        self.cache
            .space
            .get(env.clone(), |_| Space::new(self.spec, &self.fabric(), uses_rdma, self.cells, offer))
    }

    /// As of the first `end` trials of collectives.
    pub(crate) fn posterior(&self, env: &Env, end: usize) -> Arc<Posterior> {
        self.cache.posterior.get(end, |previous| {
            let (space, history, earlier) = (&*self.space(env), self.history, self.earlier);
            Observed { space, history, earlier, end }.posterior(self.cells, previous)
        })
    }

    pub(crate) fn contenders(&self, env: &Env, end: usize) -> Arc<Vec<Option<Contender>>> {
        let key = (end, self.exclusions.count());
        self.cache
            .contenders
            .get(key, |_| contenders(self.cells, &self.posterior(env, end), &self.exclusions))
    }

    /// All trials of a `round` of exploring that starts after the first `start` trials of collectives.
    pub(crate) fn round(&self, env: &Env, round: u32, start: usize) -> Arc<Vec<CollectiveTask>> {
        self.cache.round.get((round, start), |_| {
            let (space, exclusions) = (&*self.space(env), &ExcludedSettings::new(self.history, start));
            let explorer = Explorer { cells: self.cells, space, exclusions, repeats: self.repeats.exploring };
            let trials =
                if round == 0 { explorer.screen() } else { explorer.refine(&self.posterior(env, start)) };
            trials.into_iter().map(|trial| CollectiveTask { round, ..trial }).collect()
        })
    }

    /// The shape and fingerprint of the profile for `group`, with nothing in it.
    pub(crate) fn empty_profile(&self, group: Group) -> Profile {
        let first = self.cells.iter().find(|cell| cell.centre.group == group);
        let offer = first.and_then(|cell| self.history.offer(cell.centre.series(), &Env::new()));
        let facts = [offer.map(|offer| &offer.facts), self.fingerprint];
        let fingerprint = (facts != [None; 2])
            .then(|| Fingerprint(BTreeMap::from_iter(facts.iter().flatten().flat_map(|one| one.0.clone()))));
        let nodes = offer.map_or(group.nodes, |offer| offer.nodes);
        Profile {
            fingerprint,
            hosts: (group.nodes > nodes).then_some(group.nodes),
            ..Profile::new(Shape { backend: self.spec.backend, nodes, ranks: group.ranks }, Vec::new())
        }
    }

    /// For each group, the published profile that this sweep's will replace or hide from jobs, or an empty one.
    ///
    /// Jobs choose by only a few facts, so after a change of driver or engine, it is that of the earlier fingerprint.
    pub(crate) fn incumbents(&self) -> Vec<(Group, Profile)> {
        let incumbent = |cells: &[SizeCell]| {
            let (group, empty) = (cells[0].centre.group, self.empty_profile(cells[0].centre.group));
            let facts = [
                Fingerprint::GPU,
                Fingerprint::NCCL_VERSION,
                Fingerprint::TRANSPORT,
                Fingerprint::RDMA,
                Fingerprint::SOURCE,
            ];
            let rivals = self.published.iter().filter(|one| {
                one.shape() == empty.shape() && facts.iter().all(|fact| one.fact(fact) == empty.fact(fact))
            });
            let own_or_tuned = rivals.filter(|one| one.fingerprint == empty.fingerprint || has_settings(one));
            let published =
                own_or_tuned.min_by_key(|one| (!has_settings(one), one.fingerprint != empty.fingerprint));
            let mut profile = Profile {
                cluster: None,
                revision: None,
                digest: None,
                ..published.unwrap_or(&empty).clone()
            };
            profile.retain_rules(|rule| {
                self.exclusions.may_keep(rule.collective, rule.candidate())
                    && !overrides_run_time_choice(rule.settings)
            });
            (group, profile)
        };
        self.cells.chunk_by(|one, other| one.centre.group == other.centre.group).map(incumbent).collect()
    }
}

/// Whether `profile` changes anything in a job.
pub(crate) fn has_settings(profile: &Profile) -> bool {
    !(profile.rules.is_empty() && profile.env.is_empty() && profile.buckets.is_empty())
}
