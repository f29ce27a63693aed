//! A call's arguments, and the checks that make its addresses safe to use.

use ringtune_model::{Collective, DataType, ReduceOp};

use crate::Error;
use crate::options::check_rank;

/// A collective whose element type is known only at run time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The collective.
    pub collective: Collective,
    /// The element type.
    pub datatype: DataType,
    /// The reduction, where the collective has one.
    pub op: ReduceOp,
    /// The root, where the collective has one.
    pub root: u32,
}

impl Call {
    /// `collective` on `datatype`: a sum if it reduces, and from or to rank 0 if it has a root.
    pub const fn new(collective: Collective, datatype: DataType) -> Self {
        Self { collective, datatype, op: ReduceOp::Sum, root: 0 }
    }

    /// The same call with another reduction.
    pub const fn op(self, op: ReduceOp) -> Self {
        Self { op, ..self }
    }

    /// The same call with another root.
    pub const fn root(self, root: u32) -> Self {
        Self { root, ..self }
    }

    /// Resets what the collective ignores, so that ranks need not agree on it.
    #[inline]
    pub(crate) fn normalised(self) -> Self {
        let datatype = if self.collective == Collective::Barrier { DataType::U8 } else { self.datatype };
        let plain = Self::new(self.collective, datatype);
        let op = if self.collective.reduces() { self.op } else { plain.op };
        Self { op, root: if self.collective.has_root() { self.root } else { plain.root }, ..plain }
    }
}

/// The memory of a [`Call`], with the lengths that the typed method of the same name takes.
#[derive(Debug)]
pub enum Buffers<'a> {
    /// An input and an output.
    Separate(&'a [u8], &'a mut [u8]),
    /// The whole buffer, which is both.
    InPlace(&'a mut [u8]),
}

/// Addresses that hold every block which this rank's program touches.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Operands {
    pub(crate) input: *const u8,
    pub(crate) output: *mut u8,
    /// The size of the whole buffer.
    pub(crate) bytes: usize,
}

impl Buffers<'_> {
    #[inline]
    pub(crate) fn check(self, call: Call, rank: u32, ranks: u32) -> Result<Operands, Error> {
        check_rank("root", call.root, ranks)?;
        match self {
            Self::Separate(input, output) => {
                let (field, bytes) = match call.collective {
                    Collective::AllGather | Collective::Broadcast => ("output", output.len()),
                    _ => ("input", input.len()),
                };
                let share = check_whole(field, bytes, call, ranks)?;
                match call.collective {
                    Collective::Broadcast | Collective::Reduce if rank != call.root => {}
                    Collective::AllGather | Collective::Broadcast => {
                        check_length("input", input, share, call)?
                    }
                    Collective::AllToAll => check_length("output", output, bytes, call)?,
                    _ => check_length("output", output, share, call)?,
                }
                Ok(Operands { input: input.as_ptr(), output: output.as_mut_ptr(), bytes })
            }
            Self::InPlace(whole) => {
                let bytes = whole.len();
                let share = check_whole("data", bytes, call, ranks)?;
                let start = whole.as_mut_ptr();
                let own_share = start.wrapping_add(rank as usize * share);
                Ok(match call.collective {
                    Collective::ReduceScatter => Operands { input: start, output: own_share, bytes },
                    Collective::AllGather => Operands { input: own_share, output: start, bytes },
                    _ => Operands { input: start, output: start, bytes },
                })
            }
        }
    }
}

/// Checks the whole buffer, and returns one rank's share of it: all, unless the collective has shares.
#[inline]
fn check_whole(field: &str, bytes: usize, call: Call, ranks: u32) -> Result<usize, Error> {
    let Call { collective, datatype, .. } = call;
    let problem = if collective == Collective::SendRecv {
        return Err(Error::invalid("collective", "SendRecv needs its peers; use send, recv or send_recv"));
    } else if collective == Collective::Barrier && bytes > 0 {
        "must be empty for a Barrier".into()
    } else if !bytes.is_multiple_of(datatype.bytes()) {
        format!("{bytes} bytes are not a whole number of {datatype} elements")
    } else if !collective.has_shares() {
        return Ok(bytes);
    } else if bytes.is_multiple_of(datatype.bytes() * ranks as usize) {
        return Ok(bytes / ranks as usize);
    } else {
        format!("{collective} cannot share {} elements equally among {ranks} ranks", bytes / datatype.bytes())
    };
    Err(Error::invalid(field, problem))
}

#[inline]
fn check_length(field: &str, buffer: &[u8], needed: usize, call: Call) -> Result<(), Error> {
    if buffer.len() == needed {
        return Ok(());
    }
    let [held, needed] = [buffer.len(), needed].map(|bytes| bytes as f64 / call.datatype.bytes() as f64);
    Err(Error::invalid(field, format!("holds {held} elements, but this {} needs {needed}", call.collective)))
}
