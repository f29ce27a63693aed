//! A call's arguments, and the checks that make its addresses safe to use.

use ringtune_core::{Collective, DataType, ReduceOp};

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
#[non_exhaustive]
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

/// A buffer's start and length, on the host or on a GPU.
pub(crate) type Extent = (*mut u8, usize);

/// [`Buffers`], wherever they lie.
pub(crate) enum Extents {
    Separate(Extent, Extent),
    InPlace(Extent),
}

impl From<Buffers<'_>> for Extents {
    #[inline]
    fn from(buffers: Buffers<'_>) -> Self {
        match buffers {
            Buffers::Separate(input, output) => {
                Self::Separate((input.as_ptr().cast_mut(), input.len()), (output.as_mut_ptr(), output.len()))
            }
            Buffers::InPlace(whole) => Self::InPlace((whole.as_mut_ptr(), whole.len())),
        }
    }
}

impl Extents {
    #[inline(always)]
    pub(crate) fn check(self, call: Call, rank: u32, ranks: u32) -> Result<Operands, Error> {
        check_rank("root", call.root, ranks)?;
        match self {
            Self::Separate((input, given), (output, room)) => {
                let (field, bytes) = match call.collective {
                    Collective::AllGather | Collective::Broadcast => ("output", room),
                    _ => ("input", given),
                };
                let share = check_whole(field, bytes, call, ranks)?;
                match call.collective {
                    Collective::Broadcast | Collective::Reduce if rank != call.root => {}
                    Collective::AllGather | Collective::Broadcast => {
                        check_length("input", given, share, call)?
                    }
                    Collective::AllToAll => check_length("output", room, bytes, call)?,
                    _ => check_length("output", room, share, call)?,
                }
                Ok(Operands { input, output, bytes })
            }
            Self::InPlace((start, bytes)) => {
                let share = check_whole("data", bytes, call, ranks)?;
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

/// A call whose arguments have passed all checks. A send and a receive are one each.
#[derive(Clone, Copy)]
pub(crate) struct CheckedCall {
    /// A collective's sequence number, from 1. A SendRecv has 0.
    pub(crate) number: u64,
    /// For a SendRecv, the root is the sender.
    pub(crate) call: Call,
    /// The receiver of a SendRecv. Otherwise 0.
    pub(crate) receiver: u32,
    pub(crate) operands: Operands,
}

/// Calls that use the same lanes share a queue, and run one after another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum OpQueue {
    Collectives,
    To(u32),
    From(u32),
}

/// A call as a group holds it, before it is checked.
pub(crate) enum GroupOp {
    Collective(Call, Extents),
    Send(DataType, Extent, u32),
    Recv(DataType, Extent, u32),
}

// SAFETY: its addresses stand for slices of plain data, which a group has borrowed or was vouched for.
unsafe impl Send for GroupOp {}

/// Checks a send and a receive. A rank's exchange with itself becomes a single call.
pub(crate) fn check_exchange(
    datatype: DataType,
    outgoing: Option<(Extent, u32)>,
    incoming: Option<(Extent, u32)>,
    rank: u32,
    ranks: u32,
) -> Result<[Option<CheckedCall>; 2], Error> {
    let [((input, sent), to), ((output, taken), from)] = [outgoing, incoming]
        .map(|side| side.map_or(((std::ptr::null_mut(), 0), None), |(extent, peer)| (extent, Some(peer))));
    for (field, peer, bytes) in [("to", to, sent), ("from", from, taken)] {
        peer.map_or(Ok(()), |peer| check_rank(field, peer, ranks))?;
        check_whole("data", bytes, Call::new(Collective::Broadcast, datatype), ranks)?;
        if peer == Some(rank) && (to != from || sent != taken) {
            let problem = "is this rank, which needs send_recv with itself on both sides and equal lengths";
            return Err(Error::invalid(field, problem));
        }
    }
    let side = |from, receiver, bytes| CheckedCall {
        number: 0,
        call: Call::new(Collective::SendRecv, datatype).root(from),
        receiver,
        operands: Operands { input, output, bytes },
    };
    Ok([
        to.map(|to| side(rank, to, sent)),
        from.filter(|from| *from != rank).map(|from| side(from, rank, taken)),
    ])
}

/// Checks the whole buffer, and returns one rank's share of it: all, unless the collective has shares.
#[inline(always)]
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
fn check_length(field: &str, held: usize, needed: usize, call: Call) -> Result<(), Error> {
    if held == needed {
        return Ok(());
    }
    let [held, needed] = [held, needed].map(|bytes| bytes as f64 / call.datatype.bytes() as f64);
    Err(Error::invalid(field, format!("holds {held} elements, but this {} needs {needed}", call.collective)))
}
