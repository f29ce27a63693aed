//! NCCL's log: where its records lie in a line, and what they say.

mod event;
mod record;
mod variables;

pub(crate) use event::{Connection, Event, Route, Tuner, nccl_setting, version_in};
pub(crate) use record::{Record, records};
pub(crate) use variables::{ALGO, PROTO, enables_ll128, only_choice};
