//! `explain`, `compare` and `fit`: finding the sweeps that each is about.

use ringtune_api::{Phase, SweepStatus, Verdict};
use ringtune_core::{Backend, Collective, Fingerprint, Invalid, Profile, Shape, Size, check_name};
use serde::Serialize;

use super::Service;
use crate::analysis::{comparison_behind, fingerprint_id};
use crate::store::revisions;
use crate::store::sweeps::{self, SweepHeader};
use crate::{Comparison, Error, Explanation, FittedLink, Grounds, RuleEvidence};

/// How many sweeps are searched for the comparison behind a rule.
const MAX_SEARCHED_SWEEPS: usize = 16;

/// A call to explain. What is left out must be settled by what the cluster has tuned.
#[derive(Debug, Clone, Serialize)]
pub struct ExplainQuery {
    /// The collective.
    pub collective: Collective,
    /// The size of the whole buffer.
    pub bytes: Size,
    /// The backend.
    pub backend: Option<Backend>,
    /// The nodes.
    pub nodes: Option<u32>,
    /// The ranks on all nodes together.
    pub ranks: Option<u32>,
    /// The revision. Without it, the current one.
    pub revision: Option<u64>,
    /// A sweep's id or name, to look at in place of a revision.
    pub sweep: Option<String>,
}

impl ExplainQuery {
    fn fits(&self, shape: Shape) -> bool {
        self.backend.is_none_or(|one| one == shape.backend)
            && self.nodes.is_none_or(|one| one == shape.nodes)
            && self.ranks.is_none_or(|one| one == shape.ranks)
    }

    fn shape_among(&self, shapes: impl Iterator<Item = Shape>, source: &str) -> Result<Shape, Error> {
        let mut shapes: Vec<_> = shapes.collect();
        shapes.sort_by_key(|shape| (shape.backend, shape.nodes, shape.ranks));
        shapes.dedup();
        let names = Vec::from_iter(shapes.iter().map(Shape::to_string)).join(", ");
        match Vec::from_iter(shapes.iter().filter(|shape| self.fits(**shape)))[..] {
            [only] => Ok(*only),
            [] if shapes.is_empty() => Err(Error::NotFound(format!("{source} has no results"))),
            [] => Err(Error::NotFound(format!("{source} lacks that shape; it has {names}"))),
            _ => Err(Invalid::new(
                "",
                format!("{source} has several shapes; name the backend, nodes or ranks of one of {names}"),
            )
            .into()),
        }
    }
}

impl Service {
    /// The rule for a call, and the measurements behind it.
    pub async fn explain(&self, cluster: &str, query: &ExplainQuery) -> Result<Explanation, Error> {
        self.explain_on(cluster, query, None, false).await
    }

    /// The same, for the profile with this fingerprint id in place of the shape's first. If it `is_about_rule`, the
    /// measurements are those that the rule's speedup comes from, in place of the nearest.
    pub(crate) async fn explain_on(
        &self,
        cluster: &str,
        query: &ExplainQuery,
        fingerprint: Option<&str>,
        is_about_rule: bool,
    ) -> Result<Explanation, Error> {
        let ExplainQuery { collective, bytes, .. } = *query;
        let named = match &query.sweep {
            Some(_) if query.revision.is_some() => {
                return Err(Invalid::new("sweep", "cannot be given with a revision").into());
            }
            Some(word) => Some(self.find_sweep(cluster, Some(word)).await?),
            None if query.revision.is_none() => self.unpublished_import(cluster, query).await?,
            None => None,
        };
        let cluster = named.as_ref().map_or(cluster, |sweep| &sweep.spec.cluster).to_owned();
        let number = named.as_ref().map_or(query.revision, |sweep| sweep.revision.or(Some(0)));
        let revision = self.revision(&cluster, number).await?;
        let shape = match &named {
            Some(SweepStatus { id, spec, results, .. }) => {
                let shapes = results.iter().map(|one| Shape {
                    backend: spec.backend,
                    nodes: one.nodes,
                    ranks: one.ranks,
                });
                query.shape_among(shapes, &format!("sweep {id}"))?
            }
            None => query.shape_among(
                revision.profiles.iter().map(Profile::shape),
                &format!("revision {} of cluster {cluster}", revision.number),
            )?,
        };
        let profile = revision.profiles.iter().find(|profile| {
            profile.shape() == shape
                && named.as_ref().is_none_or(|sweep| sweep.has_hardware_of(profile))
                && fingerprint.is_none_or(|id| id == fingerprint_id(profile))
        });
        let rule = profile.and_then(|profile| profile.rule_for(collective, bytes.0)).cloned();
        let number = Some(revision.number).filter(|number| *number > 0);
        let mut explanation = Explanation {
            cluster,
            revision: number,
            shape,
            collective,
            bytes,
            rule,
            rule_evidence: None,
            grounds: None,
        };
        if let Some(profile) = profile
            && let Some(grounds) = self.grounds_of_rule(&explanation, profile).await?
        {
            let (sweep, bytes) = (grounds.sweep.clone(), grounds.result.bytes);
            explanation.rule_evidence = Some(RuleEvidence { sweep, bytes });
            if is_about_rule {
                return Ok(Explanation { grounds: Some(grounds), ..explanation });
            }
        }
        let is_named = named.is_some();
        let sweep = match (named, profile) {
            (None, Some(profile)) => self.deciding_sweep(&explanation, profile).await?,
            (named, _) => named,
        };
        let Some(sweep) = sweep else { return Ok(explanation) };
        // A sweep that is named tells its own result at a size, whatever rule is there.
        let call = (shape.nodes, shape.ranks, collective, bytes);
        let own = sweep
            .results
            .iter()
            .find(|one| is_named && (one.nodes, one.ranks, one.collective, one.bytes) == call);
        if let Some(result) = own.or(explanation.result_in(&sweep)) {
            explanation.grounds =
                Some(Grounds::new(&sweep, result, &self.remaining_trials(&sweep.id).await?));
        }
        Ok(explanation)
    }

    /// The comparison that the rule's speedup comes from. A rule that later sweeps uphold can keep an early one's.
    async fn grounds_of_rule(
        &self,
        Explanation { cluster, revision, shape, rule, .. }: &Explanation,
        profile: &Profile,
    ) -> Result<Option<Grounds>, Error> {
        let Some((rule, revision)) = rule.as_ref().filter(|rule| rule.speedup.is_some()).zip(*revision)
        else {
            return Ok(None);
        };
        let (evidence, mut headers) = {
            let connection = &mut *self.store.acquire().await?;
            (
                revisions::evidence(connection, cluster, revision).await?,
                sweeps::successes(connection, cluster, None).await?,
            )
        };
        headers.retain(|SweepHeader { spec, .. }| {
            spec.backend == shape.backend
                && spec.tuned_groups().iter().any(|group| group.ranks == shape.ranks)
                && spec.tuned_collectives().contains(&rule.collective)
        });
        headers.sort_by_key(|header| evidence.iter().position(|id| *id == header.id).unwrap_or(usize::MAX));
        let mut beyond_rule = None;
        for header in headers.iter().take(MAX_SEARCHED_SWEEPS) {
            let (sweep, is_evidence) = (self.sweep(&header.id).await?, evidence.contains(&header.id));
            if !is_evidence && beyond_rule.is_some() {
                break;
            }
            if !sweep.has_hardware_of(profile)
                || !(is_evidence || sweep.revision.is_some_and(|own| own < revision))
            {
                continue;
            }
            let history = self.remaining_trials(&sweep.id).await?;
            if let Some(result) = comparison_behind(rule, *shape, &sweep, &history) {
                let grounds = Grounds::new(&sweep, &result, &history);
                if rule.covers(result.collective, result.bytes.0) {
                    return Ok(Some(grounds));
                }
                beyond_rule = beyond_rule.or(Some(grounds));
            }
        }
        Ok(beyond_rule)
    }

    /// The latest import of the collective that is asked about, where no profile is of the shape.
    async fn unpublished_import(
        &self,
        cluster: &str,
        query: &ExplainQuery,
    ) -> Result<Option<SweepStatus>, Error> {
        if self.revision(cluster, None).await?.profiles.iter().any(|profile| query.fits(profile.shape())) {
            return Ok(None);
        }
        let answers = |sweep: &SweepHeader| {
            sweep.fingerprint.get(Fingerprint::SOURCE).is_some()
                && query.fits(sweep.spec.shape())
                && sweep.spec.tuned_collectives().contains(&query.collective)
        };
        self.latest_success(cluster, None, answers).await
    }

    /// The cluster's newest sweep that has succeeded, is older than `before`, and is wanted.
    async fn latest_success(
        &self,
        cluster: &str,
        before: Option<&str>,
        is_wanted: impl Fn(&SweepHeader) -> bool,
    ) -> Result<Option<SweepStatus>, Error> {
        check_name("cluster", cluster)?;
        sweeps::latest_success(&mut *self.store.acquire().await?, cluster, before, is_wanted).await
    }

    /// A rule can be older than its revision, so this looks through all that the revision rests on.
    async fn deciding_sweep(
        &self,
        explanation: &Explanation,
        profile: &Profile,
    ) -> Result<Option<SweepStatus>, Error> {
        let (cluster, revision) = (&explanation.cluster, explanation.revision.unwrap_or(0));
        let (ids, mut undecided) =
            (revisions::evidence(&mut *self.store.acquire().await?, cluster, revision).await?, None);
        for id in ids {
            let sweep = self.sweep(&id).await?;
            match explanation
                .result_in(&sweep)
                .filter(|_| sweep.has_hardware_of(profile))
                .map(|result| result.verdict)
            {
                Some(Verdict::Undecided) => undecided = undecided.or(Some(sweep)),
                Some(_) => return Ok(Some(sweep)),
                None => {}
            }
        }
        Ok(undecided)
    }

    /// Compares two sweeps, each named by its id or name. `after` is the cluster's latest by default, and `before`
    /// the one of the same shape that came before it.
    pub async fn compare(
        &self,
        cluster: &str,
        before: Option<&str>,
        after: Option<&str>,
    ) -> Result<Comparison, Error> {
        let after = self.find_sweep(cluster, after).await?;
        let before = match before {
            Some(_) => self.find_sweep(cluster, before).await?,
            None => {
                let is_like = |one: &SweepHeader| one.spec.shape() == after.spec.shape();
                let lacking = || {
                    Error::NotFound(format!(
                        "no sweep of {} succeeded before {}; name one to compare with",
                        after.spec.shape(),
                        after.id
                    ))
                };
                self.latest_success(&after.spec.cluster, Some(&after.id), is_like)
                    .await?
                    .ok_or_else(lacking)?
            }
        };
        let trials = (self.trials(&before.id).await?, self.trials(&after.id).await?);
        Comparison::new(&(before, trials.0), &(after, trials.1))
    }

    /// Fits latency and bandwidth to a sweep: without an id or a name, to the cluster's latest.
    pub async fn fit(&self, cluster: &str, sweep: Option<&str>) -> Result<FittedLink, Error> {
        let sweep = self.find_sweep(cluster, sweep).await?;
        FittedLink::new(&sweep, &self.trials(&sweep.id).await?)
    }

    /// The sweep with this whole or short id, or else the cluster's latest that succeeded, of this name if one is given.
    pub(crate) async fn find_sweep(&self, cluster: &str, word: Option<&str>) -> Result<SweepStatus, Error> {
        match self.sweep(&self.sweep_id(word.unwrap_or_default()).await?).await {
            Ok(sweep) if sweep.phase == Phase::Succeeded => return Ok(sweep),
            Ok(SweepStatus { id, phase, .. }) => {
                return Err(Error::Conflict(format!("sweep {id} is {phase}, so it has no results")));
            }
            Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
        let is_wanted = |one: &SweepHeader| word.is_none_or(|name| one.name.as_deref() == Some(name));
        self.latest_success(cluster, None, is_wanted).await?.ok_or_else(|| {
            let named = word.map_or(String::new(), |word| format!(" with the id or name {word:?}"));
            Error::NotFound(format!("no sweep{named} has succeeded in cluster {cluster}"))
        })
    }
}
