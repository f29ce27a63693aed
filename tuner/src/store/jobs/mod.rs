//! The tables of watched jobs.

pub(crate) mod dumps;
pub(crate) mod judges;
pub(crate) mod pinned;
pub(crate) mod records;
pub(crate) mod retention;
pub(crate) mod slow_hosts;
pub(crate) mod usage;
