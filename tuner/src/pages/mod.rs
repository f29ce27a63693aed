//! The web pages, and the report that is made of the same views. Nothing here does I/O.
//!
//! Each page is one document that holds its style and script, and loads nothing else. All text goes through maud,
//! which escapes it.

pub(crate) mod algorithm;
mod changes;
mod chart;
pub(crate) mod checks;
pub(crate) mod cluster;
mod columns;
pub(crate) mod evidence;
mod format;
pub(crate) mod glance;
pub(crate) mod jobs;
mod layout;
pub(crate) mod overview;
mod parts;
pub(crate) mod profile;
pub(crate) mod revision;
mod snippets;
pub(crate) mod sweep;
pub(crate) mod sweeps;

pub(crate) use layout::{POLICY, Page, Site, failure};
