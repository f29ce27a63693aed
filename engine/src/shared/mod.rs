//! Memory that the other ranks of a host can read and write where it lies.

mod allocation;
mod arena;
mod buffer;

pub(crate) use allocation::Allocation;
pub(crate) use arena::{Arena, MAX_ARENAS, page_bytes};
pub use buffer::SharedBuffer;
