//! The plugin's state for one communicator, and its answer to each call. Answering allocates nothing.

use std::ffi::c_int;

use ringtune_model::{Algorithm, Protocol};
use ringtune_model::{Backend, NCCL_ALGORITHMS, NCCL_COLLECTIVES, NCCL_PROTOCOLS, Profile, Shape};

use crate::abi::{Answer, Call, INVALID_USAGE, Opening, SUCCESS, Status};
use crate::costs::{Choice, Costs, Limits, MOST_CELLS};
use crate::displaced::Displaced;
use crate::host::{Host, variable};
use crate::{profiles, steering};

/// NCCL penalises Ring for FP8 only above this many ranks.
const MOST_RANKS_WITHOUT_PENALTY: usize = 8;

struct Span {
    min: u64,
    max: u64,
    choice: Choice,
}

pub(crate) struct Communicator {
    /// For each of NCCL's collectives, its rules in rising order.
    rules: [Vec<Span>; NCCL_COLLECTIVES.len()],
    ranks: usize,
    has_algo_variable: bool,
    has_proto_variable: bool,
    pub(crate) displaced: Option<Displaced>,
}

impl Communicator {
    /// # Safety
    /// `opening` must be what NCCL passed.
    pub(crate) unsafe fn open(opening: &Opening) -> Result<Self, Status> {
        let host = Host(opening.logger);
        let profiles = profiles::read_once(host).map_err(|problem| {
            host.warn(problem);
            INVALID_USAGE
        })?;
        let [nodes, ranks] = [opening.nodes, opening.ranks].map(|count| count.try_into().unwrap_or(u32::MAX));
        steering::note_nodes(nodes);
        let profile = profiles::choose(host, profiles, Shape { backend: Backend::Nccl, nodes, ranks });
        Ok(Self {
            rules: profile.map(spans).unwrap_or_default(),
            ranks: opening.ranks,
            has_algo_variable: variable("NCCL_ALGO").is_some(),
            has_proto_variable: variable("NCCL_PROTO").is_some(),
            // SAFETY: the caller vouches for `opening`.
            displaced: unsafe { Displaced::open(opening) }?,
        })
    }

    fn choice(&self, call: Call) -> Option<Choice> {
        let (spans, bytes) = (self.rules.get(call.collective as usize)?, call.bytes as u64);
        steering::steered().or_else(|| {
            let span = spans.get(spans.partition_point(|span| span.max < bytes))?;
            (span.min <= bytes).then_some(span.choice)
        })
    }

    /// Lets the displaced tuner change the costs, and then applies the call's rule.
    pub(crate) fn adjust(&self, call: Call, costs: &mut Costs<'_>, channels: &mut c_int) -> Status {
        let forward = |costs: &mut Costs<'_>, channels: &mut c_int| {
            self.displaced.as_ref().map_or(SUCCESS, |displaced| displaced.adjust(call, costs, channels))
        };
        let choice = self.choice(call);
        if (choice.is_none() && !steering::is_watching()) || costs.cells.len() > MOST_CELLS {
            return forward(costs, channels);
        }
        let original = &mut [0.0; MOST_CELLS][..costs.cells.len()];
        original.copy_from_slice(costs.cells);
        let status = forward(costs, channels);
        let reduces = NCCL_COLLECTIVES.get(call.collective as usize).is_some_and(|one| one.reduces());
        let limits = Limits {
            original,
            trusts_ll128: !self.has_proto_variable,
            may_be_penalised: reduces && self.ranks > MOST_RANKS_WITHOUT_PENALTY,
        };
        steering::note_offer(costs, &limits);
        if let Some(choice) = choice.filter(|choice| status == SUCCESS && costs.force(*choice, &limits)) {
            *channels = choice.channels.into();
        }
        status
    }

    /// Version 2 does not say what is available, so only choices that always are get applied.
    pub(crate) fn answer(&self, call: Call, collnet: c_int, nvls: c_int, answer: &mut Answer) -> Status {
        let status =
            self.displaced.as_ref().map_or(SUCCESS, |other| other.answer(call, collnet, nvls, answer));
        if let Some(Choice { algorithm, protocol: Some(protocol), channels }) = self.choice(call)
            && matches!(NCCL_ALGORITHMS[usize::from(algorithm)], Algorithm::Ring | Algorithm::Tree)
            && NCCL_PROTOCOLS[usize::from(protocol)] != Protocol::LL128
            && !(self.has_algo_variable || self.has_proto_variable)
        {
            *answer =
                Answer { algorithm: algorithm.into(), protocol: protocol.into(), channels: channels.into() };
        }
        status
    }
}

fn spans(profile: &Profile) -> [Vec<Span>; NCCL_COLLECTIVES.len()] {
    NCCL_COLLECTIVES.map(|collective| {
        let rules = profile.rules.iter().filter(|rule| rule.collective == collective);
        let mut spans: Vec<_> = rules
            .filter_map(|rule| {
                Some(Span {
                    min: rule.min_bytes.0,
                    max: rule.max_bytes.0,
                    choice: Choice::of(rule.candidate())?,
                })
            })
            .collect();
        spans.sort_by_key(|span| span.min);
        spans
    })
}
