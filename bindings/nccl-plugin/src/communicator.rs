//! The plugin's state for one communicator, and its answer to each call. Answering allocates nothing.

use std::ffi::c_int;

use ringtune_core::{Algorithm, Protocol};
use ringtune_core::{Backend, NCCL_ALGORITHMS, NCCL_COLLECTIVES, NCCL_PROTOCOLS, Shape};

use crate::abi::{Answer, Call, INVALID_USAGE, Opening, SUCCESS, Status};
use crate::costs::{Choice, Costs, Limits};
use crate::displaced::Displaced;
use crate::host::{Host, variable};
use crate::rules::Rules;
use crate::{profiles, steering};

/// NCCL penalises Ring for FP8 only above this many ranks.
const MAX_RANKS_WITHOUT_PENALTY: usize = 8;

pub(crate) struct Communicator {
    /// For each of NCCL's collectives, by its number.
    rules: [Rules; NCCL_COLLECTIVES.len()],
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
            rules: NCCL_COLLECTIVES.map(|collective| Rules::new(profile, collective)),
            ranks: opening.ranks,
            has_algo_variable: variable("NCCL_ALGO").is_some(),
            has_proto_variable: variable("NCCL_PROTO").is_some(),
            // SAFETY: the caller vouches for `opening`.
            displaced: unsafe { Displaced::open(opening) }?,
        })
    }

    #[inline]
    fn choice(&self, call: Call) -> Option<Choice> {
        let rules = self.rules.get(call.collective as usize)?;
        steering::steered().or_else(|| rules.find(call.bytes as u64))
    }

    /// Lets the displaced tuner change the costs, and then applies the call's rule.
    #[inline]
    pub(crate) fn adjust(&self, call: Call, costs: &mut Costs<'_>, channels: &mut c_int) -> Status {
        let reduces = NCCL_COLLECTIVES.get(call.collective as usize).is_some_and(|one| one.reduces());
        let limits = Limits {
            trusts_ll128: !self.has_proto_variable,
            may_be_penalised: reduces && self.ranks > MAX_RANKS_WITHOUT_PENALTY,
        };
        let wanted =
            self.choice(call).and_then(|choice| Some((costs.cell_for(choice, &limits)?, choice.channels)));
        steering::narrow_offer(costs, &limits);
        if let Some(displaced) = &self.displaced {
            let status = displaced.adjust(call, costs, channels);
            if status != SUCCESS {
                return status;
            }
            steering::narrow_offer(costs, &limits);
        }
        // The displaced tuner may have ruled the choice out.
        if let Some((cell, most_channels)) = wanted.filter(|(cell, _)| costs.cells[*cell] >= 0.0) {
            if self.displaced.is_some() {
                costs.raise_zeros();
            }
            (costs.cells[cell], *channels) = (0.0, most_channels.into());
        }
        SUCCESS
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
