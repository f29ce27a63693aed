//! Each thread's stack of contexts.

use std::cell::RefCell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;

use super::work::refuse_in_callback;
use crate::exports::{Out, exports};

thread_local! {
    /// A context is its device's number plus 1. It is never dropped, since NCCL asks for it as its process exits.
    static CONTEXTS: RefCell<ManuallyDrop<Vec<usize>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// The device of this thread's context. Ends the process if there is none.
pub(crate) fn current_device() -> usize {
    CONTEXTS.with_borrow(|stack| stack.last().expect("a context is current") - 1)
}

/// This thread's context, or 0.
pub(crate) fn context() -> usize {
    CONTEXTS.with_borrow(|stack| stack.last().copied().unwrap_or(0))
}

pub(crate) fn set_context(context: usize) {
    CONTEXTS.with_borrow_mut(|stack| {
        stack.pop();
        stack.push(context)
    })
}

exports! {
    fn cuDevicePrimaryCtxRetain(context: Out<usize>, device: c_int) { context.set(device as usize + 1) }
    fn cuDevicePrimaryCtxRelease_v2(_: c_int) {}
    fn cuCtxGetCurrent(current: Out<usize>) { current.set(context()) }
    fn cuCtxGetDevice(device: Out<c_int>) { device.set(current_device() as c_int) }
    fn cuCtxSetCurrent(context: usize) { set_context(context) }
    fn cuCtxPushCurrent_v2(context: usize) {
        refuse_in_callback();
        CONTEXTS.with_borrow_mut(|stack| stack.push(context))
    }
    fn cuCtxPopCurrent_v2(context: Out<usize>) { context.set(CONTEXTS.with_borrow_mut(|stack| stack.pop().unwrap())) }
    fn cuCtxEnablePeerAccess(context: usize, _: u32) { assert_ne!(context - 1, current_device()) }
}
