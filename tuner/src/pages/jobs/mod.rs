//! Watched jobs: their lists, and a page for each.

mod job;
pub(super) mod labels;
mod list;
mod ranks;
pub(super) mod time_in_calls;

pub(crate) use job::job_page;
pub(crate) use list::{JobList, all_page, cluster_page};
