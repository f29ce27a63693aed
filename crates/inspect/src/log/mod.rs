//! NCCL's log: where its records lie in a line, and what they say.

mod message;
mod record;

pub(crate) use message::{nccl_setting, parse_message, version_in};
pub(crate) use record::{LogRecord, records};
