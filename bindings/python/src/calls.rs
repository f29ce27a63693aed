//! The engine's calls, as Python writes them: on memory that it names by address.

use std::ptr::{NonNull, slice_from_raw_parts_mut, with_exposed_provenance_mut};

use pyo3::prelude::*;
use ringtune_engine::{Call, Collective, DataType, Group, ReduceOp};

use crate::error::fail;

/// An address and a length.
pub(crate) type AddressRange = (usize, usize);

/// A collective, type, operation and root or peer, then the input and the output. Without an input, a collective is in
/// place. A SendRecv has only one of the two.
pub(crate) type PyCall<'py> = (
    Bound<'py, PyAny>,
    Bound<'py, PyAny>,
    Bound<'py, PyAny>,
    u32,
    Option<AddressRange>,
    Option<AddressRange>,
);

pub(crate) struct RawCall {
    pub(crate) call: Call,
    pub(crate) input: Option<AddressRange>,
    pub(crate) output: Option<AddressRange>,
}

fn word<T: Copy>(all: &[T], name: fn(T) -> &'static str, given: &Bound<'_, PyAny>) -> PyResult<T> {
    let given: &str = given.extract()?;
    all.iter().copied().find(|one| name(*one) == given).ok_or_else(|| fail(format!("{given:?} is unknown")))
}

pub(crate) fn read_one((collective, datatype, op, root, input, output): PyCall<'_>) -> PyResult<RawCall> {
    let call = Call::new(
        word(Collective::ALL, Collective::name, &collective)?,
        word(DataType::ALL, DataType::name, &datatype)?,
    );
    if [input, output].iter().any(|memory| matches!(memory, Some((0, 1..)))) {
        return Err(fail("the tensor has no memory of its own; pass the plain tensor that it wraps"));
    }
    Ok(RawCall { call: call.op(word(ReduceOp::ALL, ReduceOp::name, &op)?).root(root), input, output })
}

pub(crate) fn read(calls: Vec<PyCall<'_>>) -> PyResult<Vec<RawCall>> {
    calls.into_iter().map(read_one).collect()
}

/// An empty tensor has no address.
pub(crate) fn slice(memory: Option<AddressRange>) -> *mut [u8] {
    match memory {
        Some((address, bytes @ 1..)) => slice_from_raw_parts_mut(with_exposed_provenance_mut(address), bytes),
        _ => slice_from_raw_parts_mut(NonNull::dangling().as_ptr(), 0),
    }
}

pub(crate) fn add(group: &mut Group<'_>, operations: Vec<RawCall>) {
    for RawCall { call, input, output } in operations {
        // SAFETY: the package passes the memory of tensors that do not overlap, and keeps them until the call has ended.
        unsafe {
            match (call.collective, input) {
                (Collective::SendRecv, Some(_)) => group.send_raw(call.datatype, slice(input), call.root),
                (Collective::SendRecv, None) => group.recv_raw(call.datatype, slice(output), call.root),
                _ => group.run_raw(call, input.map(|_| slice(input).cast_const()), slice(output)),
            }
        };
    }
}
