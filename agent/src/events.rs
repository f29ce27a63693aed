//! What a rank process reports unasked, and how a message is written: as one line of JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use ringtune_api::Finding;
use serde::{Deserialize, Serialize};

pub(crate) const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

/// News from a rank process. Unlike a reply, it does not complete a request.
#[derive(Serialize, Deserialize)]
pub(crate) enum RankEvent {
    /// The process is not frozen.
    Heartbeat,
    /// All ranks have their request, and the candidate is about to run.
    Started,
    /// The bytes that the rank has sent so far, by transport.
    Sent(BTreeMap<String, u64>),
    /// Why the rank has used TCP in place of RDMA.
    Fallbacks(Vec<Finding>),
    /// The rank exits after this.
    Failed(String),
}

pub(crate) fn write_line(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    output.write_all(&line)?;
    output.flush()
}

/// Sends an event or a reply to the agent. If the agent is gone, the rank's next read ends it.
pub(crate) fn emit(message: impl Serialize) {
    let mut output = io::stdout().lock();
    // A library may have left a line of its own unfinished.
    let _ = output.write_all(b"\n").and_then(|()| write_line(&mut output, &message));
}
