//! `ringtune jobs`.

mod text;

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::value_parser;
use ringtune_api::{FromJobs, JOB_TOKEN_VARIABLE, JobSummary, MAX_USAGE_DAYS, job_token};
use ringtune_client::Client;
use ringtune_core::Invalid;
use ringtune_core::text::counted;
use ringtune_tuner::{ClusterUsage, JobDetail, PinnedJobs, check_dump_name};
use serde_json::json;

use crate::source::ResultSource;
use crate::upkeep::clusters::describe_empty;
use crate::{console, files, process};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job's id. Without one: the cluster's jobs, where their time goes, and the Sweep that would gain most
    id: Option<String>,
    #[command(flatten)]
    source: ResultSource,
    /// The most jobs to list
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=1000), conflicts_with = "id")]
    limit: u32,
    /// Leave out this many from the start of the list
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "id")]
    offset: u32,
    /// List the jobs that hold a revision and are not known to have ended, whether or not they are watched
    #[arg(long, conflicts_with_all = ["id", "usage", "sweep", "limit", "offset"])]
    pinned: bool,
    /// The days over which the time in calls is summed
    #[arg(long, value_name = "N", default_value_t = FromJobs::default().days, conflicts_with = "id",
          value_parser = value_parser!(u32).range(1..=i64::from(MAX_USAGE_DAYS)))]
    days: u32,
    /// Leave the list out, and show only where the time goes
    #[arg(long, conflicts_with = "id")]
    usage: bool,
    /// Print only the Sweep that would gain most, as a file
    #[arg(long, conflicts_with_all = ["id", "usage", "json"])]
    sweep: bool,
    /// Write the job's flight-recorder dumps into this folder, for `ringtune doctor`
    #[arg(long, value_name = "DIR", requires = "id")]
    dumps: Option<PathBuf>,
    /// Print the job's RINGTUNE_JOB_TOKEN, which is derived from RINGTUNE_TOKEN with no request
    #[arg(long, requires = "id", conflicts_with_all = ["dumps", "json"])]
    token: bool,
    /// Print the list, the job or with --usage the time in calls as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    match &arguments.id {
        Some(id) if arguments.token => print_token(&arguments.source.cluster, id),
        Some(id) => show_job(&arguments, id),
        None if arguments.pinned => show_pinned(&arguments),
        None => show_cluster(&arguments),
    }
}

fn print_token(cluster: &str, id: &str) -> anyhow::Result<()> {
    let token = process::token()?
        .ok_or_else(|| Invalid::new("RINGTUNE_TOKEN", "is not set; expected the tuner's token"))?;
    console::print(job_token(token.as_str(), cluster, id))
}

fn pinned_jobs(source: &ResultSource) -> anyhow::Result<PinnedJobs> {
    source.ask("pinned-jobs", &(), async |service| service.pinned_jobs(&source.cluster, None).await)
}

fn show_pinned(Arguments { source, json, .. }: &Arguments) -> anyhow::Result<()> {
    match pinned_jobs(source)? {
        found if *json => console::print_json(&found),
        found if found.count == 0 => {
            console::print(describe_empty(&source.place, &source.cluster, "pinned jobs")?)
        }
        found => console::print(text::pinned(&found)),
    }
}

fn show_cluster(
    Arguments { source, limit, offset, days, usage, sweep, json, .. }: &Arguments,
) -> anyhow::Result<()> {
    let cluster = &source.cluster;
    let list = || -> anyhow::Result<Vec<JobSummary>> {
        source.ask("jobs", &json!({"offset": offset, "limit": limit}), async |service| {
            service.jobs(Some(cluster), *offset, *limit).await
        })
    };
    if *json && !usage {
        return console::print_json(&list()?);
    }
    let found: ClusterUsage =
        source.ask("usage", &json!({"days": days}), async |service| service.usage(cluster, *days).await)?;
    if *json {
        return console::print_json(&found);
    }
    if *sweep {
        let file = found.best_sweep_file.as_ref().with_context(|| text::why_no_sweep(&found))?;
        return console::print(file.trim_end());
    }
    if !usage {
        let (jobs, pinned) = (list()?, pinned_jobs(source)?);
        let mut lines = vec![match jobs.is_empty() {
            true if *offset > 0 => "There are no more jobs.".into(),
            true => {
                describe_empty(&source.place, cluster, "watched jobs")?
                    + " Label a job, or run one under `ringtune watch --url`."
            }
            false => text::list(&jobs, &pinned),
        }];
        lines.extend(
            (jobs.len() == *limit as usize)
                .then(|| format!("For more, add --offset {}.", offset.saturating_add(*limit))),
        );
        let unwatched = pinned.count - pinned.jobs.iter().filter(|one| one.state.is_some()).count() as u64;
        lines.extend(
            (unwatched > 0).then(|| format!("--pinned lists {} not watched.", counted(unwatched, "job"))),
        );
        console::print(format_args!("{}\n", lines.join("\n")))?;
    }
    console::print(text::cluster_usage(&found))
}

fn show_job(Arguments { source, dumps, json, .. }: &Arguments, id: &str) -> anyhow::Result<()> {
    // A job's owner may have no token but the job's own.
    let tokens = ["RINGTUNE_READ_TOKEN", "RINGTUNE_TOKEN", JOB_TOKEN_VARIABLE];
    let tuner = source.place.tuner()?.map(|tuner| tuner.with_token_in(&tokens)).transpose()?;
    let job: JobDetail = match &tuner {
        Some(tuner) => tuner.job(&source.cluster, id)?,
        None => source.place.with_service(async |service| service.job(&source.cluster, id).await)?,
    };
    if let Some(folder) = dumps {
        save_dumps(source, tuner.as_ref(), &job, folder)?;
    }
    if *json { console::print_json(&job) } else { console::print(text::job(&job, dumps.is_none())) }
}

fn save_dumps(
    source: &ResultSource,
    tuner: Option<&Client>,
    job: &JobDetail,
    folder: &Path,
) -> anyhow::Result<()> {
    let (cluster, id) = (&source.cluster, &job.summary.id);
    anyhow::ensure!(!job.dumps.is_empty(), "job {id:?} has sent no flight-recorder dump");
    for name in job.dumps.iter().map(|dump| &dump.name) {
        check_dump_name(name)?;
        let dump = match tuner {
            Some(tuner) => tuner.dump(cluster, id, name)?,
            None => source.place.with_service(async |service| service.dump(cluster, id, name).await)?,
        };
        files::write(folder, name, &dump[..], 0o644)?;
    }
    let folder = console::shell_word(&folder.to_string_lossy());
    console::note(format_args!(
        "Wrote {}. To read them: ringtune doctor {folder}",
        counted(job.dumps.len(), "dump")
    ));
    Ok(())
}
