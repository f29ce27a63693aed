//! Chooses how each call runs, and keeps the programs that it has lowered.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ringtune_core::{Backend, Candidate, Collective, Fingerprint, Paths, Profile, Shape, Transport};
use ringtune_schedule::{
    Buffer, BuiltinProgram, DirectAccess, Layout, Pattern, Span, Step, default_algorithm,
};

use crate::control::Roster;
use crate::{Call, Error, placement};

/// From this size, a buffer is striped over a rank's rails by default.
const MIN_STRIPED_BYTES: u64 = 1 << 20;
/// With more channels, messages would be too short to bypass their slots.
const MAX_DEFAULT_RAILS: u32 = 8;

/// A lowered program, with what the executor would otherwise work out on every call.
pub(crate) struct CallPlan {
    pub(crate) program: BuiltinProgram,
    /// Whether it is for the node order. One pattern has a program for each layout.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only GPUs keep programs by it"))]
    pub(crate) is_ordered: bool,
    pub(crate) scratch_blocks: usize,
    /// For each step, whether it stores output that no later step reads.
    pub(crate) stores_final_output: Vec<bool>,
    /// For each step, how its message may bypass the slot: out of place, and in place.
    pub(crate) direct_access: [Vec<DirectAccess>; 2],
    /// The ranks that may deliver to this one, each with all the messages that it sends here in a round.
    pub(crate) deliverers: Vec<(u32, usize)>,
    /// How many steps send.
    pub(crate) sends: usize,
}

impl CallPlan {
    pub(crate) fn new(program: BuiltinProgram) -> Self {
        let blocks = |span: Option<Span>| {
            let in_output = span.filter(|span| span.buffer == Buffer::Output);
            in_output.map_or(0..0, |span| span.first..span.first + span.count)
        };
        let (mut read_later, mut stores_final_output) = (BTreeSet::new(), vec![false; program.steps.len()]);
        for (step, is_final) in program.steps.iter().zip(&mut stores_final_output).rev() {
            let mut stored = blocks(step.store);
            *is_final = !stored.is_empty() && stored.all(|block| !read_later.contains(&block));
            read_later.extend(Step { store: None, ..*step }.spans().map(Some).flat_map(blocks));
        }
        let mut senders = BTreeMap::<_, (bool, usize)>::new();
        for (sender, step) in program.steps.iter().filter_map(|step| Some((step.sender()?, step))) {
            let (delivers, messages) = senders.entry(sender).or_default();
            (*delivers, *messages) = (*delivers || step.takes_delivery(), *messages + 1);
        }
        let deliverers = senders
            .into_iter()
            .filter_map(|(peer, (delivers, messages))| delivers.then_some((peer, messages)));
        Self {
            direct_access: [false, true].map(|in_place| program.direct_access(program.rank(), in_place)),
            deliverers: deliverers.collect(),
            sends: program.steps.iter().filter(|step| step.send.is_some()).count(),
            scratch_blocks: program.scratch_blocks() as usize,
            is_ordered: false,
            stores_final_output,
            program,
        }
    }
}

/// Turns a call into a [`CallPlan`] and a candidate.
///
/// The candidate is the forced one, else the profile's rule, else the default. Nothing in the choice is particular to a
/// rank, so all ranks choose alike. Each program is lowered once and then kept.
pub(crate) struct Planner {
    pub(crate) shape: Shape,
    rank: u32,
    /// Whether the ranks of this host outnumber its cores.
    pub(crate) is_crowded: bool,
    layout: Layout,
    /// The profile's node order, if the job runs on its nodes.
    ordered: Option<Layout>,
    /// The paths of the whole job. All ranks must choose alike, whatever their own are.
    pub(crate) paths: Paths,
    default_channels: Option<u32>,
    profile: Option<Profile>,
    forced: [Option<Candidate>; Collective::ALL.len()],
    /// By pattern, and by whether the plan is for the node order.
    plans: BTreeMap<(Pattern, bool), Arc<CallPlan>>,
}

/// The newest profile for the job's shape, preferring one that was measured on its transport.
fn select_profile<'a>(profiles: &'a [Profile], roster: &Roster, shape: Shape) -> Option<&'a Profile> {
    let for_shape = profiles.iter().filter(|profile| profile.shape() == shape);
    for_shape.min_by_key(|profile| other_transport(profile, roster).is_some())
}

/// The transport that `profile` was measured on, if that is not the job's.
fn other_transport(profile: &Profile, roster: &Roster) -> Option<String> {
    let facts = profile.fingerprint.as_ref()?;
    let measured = describe_transport(facts.transport()?, facts.get(Fingerprint::RDMA).is_some());
    (measured != describe_transport(roster.transport(), roster.is_all_rdma())).then_some(measured)
}

fn describe_transport(transport: Transport, uses_rdma: bool) -> String {
    format!("{transport}{}", if uses_rdma && transport == Transport::Auto { " with RDMA" } else { "" })
}

/// The channels for a long buffer on the host, if there is no rule. Over RDMA, a rank's rails each get one.
fn default_channels(backend: Backend, roster: &Roster) -> Option<u32> {
    let rails = roster.members.iter().map(|member| member.rdma.rails().count() as u32).min()?;
    (rails > 1 && !backend.capabilities().uses_gpus && roster.is_all_rdma())
        .then_some(rails.min(MAX_DEFAULT_RAILS))
}

/// The layout of `order`. Each run of ranks on one host is a group.
fn by_rank_order(roster: &Roster, order: &[u32]) -> Result<Layout, Error> {
    let host = |rank: &u32| roster.members[*rank as usize].host;
    let groups: Vec<_> = order.chunk_by(|one, other| host(one) == host(other)).map(<[u32]>::to_vec).collect();
    Ok(Layout::grouped(&groups)?)
}

impl Planner {
    pub(crate) fn new(
        backend: Backend,
        rank: u32,
        roster: &Roster,
        profiles: &[Profile],
    ) -> Result<Self, Error> {
        let shape = Shape { backend, nodes: roster.hosts(), ranks: roster.ranks() };
        let profile = select_profile(profiles, roster, shape).cloned();
        let transport = describe_transport(roster.transport(), roster.is_all_rdma());
        if rank == 0 && profiles.iter().any(|profile| profile.backend == backend) {
            match profile.as_ref().map(|profile| other_transport(profile, roster)) {
                None => tracing::warn!("no profile is for {shape}, so the defaults apply"),
                Some(Some(other)) => {
                    tracing::warn!("the profile was measured on {other}, but this job uses {transport}");
                }
                Some(None) => {}
            }
        }
        let layout = match profile.as_ref().and_then(|profile| profile.order.as_ref()) {
            Some(order) => by_rank_order(roster, order)?,
            None => placement::by_host(&roster.members),
        };
        let node_order = profile.as_ref().and_then(|profile| profile.node_order.as_ref());
        let ordered = node_order.and_then(|order| placement::by_order(&roster.members, order));
        if rank == 0 && node_order.is_some() && ordered.is_none() {
            tracing::warn!(
                "the profile's node order was measured on other nodes, so the defaults replace the rules that need it"
            );
        }
        Ok(Self {
            shape,
            rank,
            is_crowded: roster.members[rank as usize].crowded,
            layout,
            ordered,
            paths: roster.paths(),
            default_channels: default_channels(backend, roster),
            profile,
            forced: Default::default(),
            plans: BTreeMap::new(),
        })
    }

    /// Puts each host's ranks in the order of their `positions`, unless the profile has an order of its own.
    #[cfg(feature = "cuda")]
    pub(crate) fn reorder(&mut self, members: &[crate::control::RosterEntry], positions: &[u32]) {
        if self.profile.as_ref().is_none_or(|profile| profile.order.is_none()) {
            for layout in std::iter::once(&mut self.layout).chain(&mut self.ordered) {
                *layout = placement::by_position(layout, members, positions);
            }
        }
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn order(&self) -> &[u32] {
        self.layout.order()
    }

    pub(crate) fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    pub(crate) fn force(
        &mut self,
        collective: Collective,
        candidate: Option<Candidate>,
    ) -> Result<(), Error> {
        candidate.map_or(Ok(()), |candidate| candidate.check(self.shape.backend, collective))?;
        self.forced[collective as usize] = candidate.map(|mut candidate| {
            candidate.settings.node_order &= self.ordered.is_some();
            candidate
        });
        Ok(())
    }

    #[inline]
    pub(crate) fn candidate(&self, collective: Collective, bytes: u64) -> Candidate {
        let ruled = || {
            let rule = self.profile.as_ref()?.rule_for(collective, bytes)?;
            (!rule.settings.node_order || self.ordered.is_some()).then(|| rule.candidate())
        };
        self.forced[collective as usize].or_else(ruled).unwrap_or_else(|| Candidate {
            channels: self.default_channels.filter(|_| bytes >= MIN_STRIPED_BYTES),
            ..Candidate::new(default_algorithm(collective, bytes, self.layout.ranks(), self.paths))
        })
    }

    /// The plan and the setting for `call` on a whole buffer of `bytes`.
    #[inline]
    pub(crate) fn lowered(
        &mut self,
        call: Call,
        receiver: u32,
        bytes: usize,
    ) -> Result<(Arc<CallPlan>, Candidate), Error> {
        let candidate = self.candidate(call.collective, bytes as u64);
        let pattern = Pattern {
            collective: call.collective,
            algorithm: candidate.algorithm,
            root: call.root,
            receiver,
        };
        let key = (pattern, candidate.settings.node_order);
        match self.plans.get(&key) {
            Some(plan) => Ok((plan.clone(), candidate)),
            None => Ok((self.lower(key)?, candidate)),
        }
    }

    #[cold]
    fn lower(&mut self, (pattern, is_ordered): (Pattern, bool)) -> Result<Arc<CallPlan>, Error> {
        let layout = self.ordered.as_ref().filter(|_| is_ordered).unwrap_or(&self.layout);
        let program = BuiltinProgram::lower(pattern, layout, self.rank)?;
        let plan = Arc::new(CallPlan { is_ordered, ..CallPlan::new(program) });
        self.plans.insert((pattern, is_ordered), plan.clone());
        Ok(plan)
    }
}
