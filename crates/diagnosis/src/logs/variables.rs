//! The lists in `NCCL_ALGO` and `NCCL_PROTO`: `ring,tree`, `^ll128`, `ring;allreduce:tree`.

use std::str::FromStr;

use ringtune_core::{Collective, Protocol};

/// The variable that restricts NCCL's algorithms.
pub const ALGO: &str = "NCCL_ALGO";
/// The variable that restricts NCCL's protocols.
pub const PROTO: &str = "NCCL_PROTO";

/// Each section's collective, if it names one, and its list.
fn sections(value: &str) -> impl Iterator<Item = (Option<&str>, &str)> {
    value.split(';').map(|section| match section.split_once(':') {
        Some((collective, list)) => (Some(collective), list.trim()),
        None => (None, section.trim()),
    })
}

/// The one choice that `value` leaves `collective`, if it names just one. The last section wins.
pub fn only_choice<T: FromStr>(value: &str, collective: Option<Collective>) -> Option<T> {
    let applies = |name: &str| collective.is_some() && name.parse().ok() == collective;
    sections(value).filter(|(name, _)| name.is_none_or(applies)).last()?.1.parse().ok()
}

/// Whether this `NCCL_PROTO` turns LL128 on without NCCL's check of the hardware. An exclusion
/// does so for all that it does not name.
pub fn enables_ll128(value: &str) -> bool {
    sections(value).any(|(_, list)| {
        let is_named =
            list.trim_start_matches('^').split(',').any(|word| word.parse() == Ok(Protocol::LL128));
        is_named != list.starts_with('^')
    })
}
