//! What to copy into a job. The script puts the tuner's address in place of `$RINGTUNE_URL`.

use maud::{Markup, html};
use ringtune_core::{
    Buckets, Cluster, Collective, DEFAULT_DIRECTORY, Export, Format, Framework, JobTraits, Profile,
    Transport, Workloads,
};

use super::Site;
use super::parts::{profile_query, snippet};
use crate::analysis::describe_buckets;
use crate::store::Published;

pub(super) fn for_jobs(site: &Site, cluster: &Cluster, published: &Published, profile: &Profile) -> Markup {
    let (name, number) = (&cluster.name, profile.revision.unwrap_or_default());
    let revision = (number != cluster.current_revision).then(|| format!("--revision={number}"));
    let config = format!("v1/clusters/{name}/config?{}", profile_query(profile));
    // Only a job of one node can make up its own id. A larger job may have communicators of one node too.
    let job = match published.profiles.iter().all(|one| one.hosts.unwrap_or(one.nodes) == 1) {
        true => "${JOB_ID:-${SLURM_JOB_ID:-$(date +%s)-$$}}",
        false => "${JOB_ID:-${SLURM_JOB_ID:?give every node the same JOB_ID}}",
    };
    let fetch = format!(
        "ringtune fetch --url \"$RINGTUNE_URL\" --cluster {name} --job \"{job}\" {}--out tuned",
        revision.as_ref().map_or(String::new(), |flag| format!("{flag} "))
    );
    let shell = |flags: &str| snippet(&format!("{fetch} &&\ntuned/ringtune exec {flags}-- python train.py"));
    let label = format!("metadata:\n  labels:\n    ringtune.dev/cluster: {name:?}");
    let bench = format!(
        "curl -sS --fail-with-body -o profile.json --oauth2-bearer \"${{RINGTUNE_READ_TOKEN:-none}}\" \\\n  \
         \"$RINGTUNE_URL/{config}\" ||\n  {{ cat profile.json >&2; false; }} &&\n{}",
        bench_line(profile)
    );
    let mut formats = vec![("json", "JSON"), ("yaml", "YAML")];
    formats.extend(
        profile
            .backend
            .capabilities()
            .uses_plugin
            .then_some([("env", "NCCL's variables"), ("csv", "nccl_tuner.conf")])
            .into_iter()
            .flatten(),
    );
    html! {
        h3 { "From a shell or Slurm" }
        p.muted { "Every node gives the same " code { "JOB_ID" } ", which pins the job to one revision. Outside Slurm, take a new one for each run, as from " code { "uuidgen" } "."
            @if revision.is_some() { " Choosing a revision needs a token in " code { "RINGTUNE_READ_TOKEN" } "." }
        }
        (shell(""))
        details #kubernetes {
            summary { "On Kubernetes" }
            p.muted {
                "Put this on the job, of any kind, or on its namespace. A new job gets the current revision"
                @if revision.is_some() { ", which is not this one" } "."
            }
            (snippet(&label))
        }
        @for (workload, buckets) in profile.buckets.iter().filter(|(_, one)| describe_buckets(one).is_some()) {
            details id={ "use-" (workload) } {
                summary { "In a job that runs " (workload) }
                (shell(&format!("--workload {workload} ")))
                @for (framework, text) in framework_options(profile, workload, buckets) { h3 { (framework) } (snippet(text.trim_end())) }
            }
        }
        details #bench {
            summary { "In a benchmark" }
            @if profile.nodes > 1 {
                p.muted { "Start it once for each rank, with " code { "RANK" } ", " code { "MASTER_ADDR" } ", " code { "MASTER_PORT" } " and " code { "RINGTUNE_SECRET" } " set." }
            }
            (snippet(&bench))
        }
        p.actions {
            span.muted { "Download:" }
            @for (format, label) in formats { (site.link(&format!("{config}&format={format}"), label)) }
        }
    }
}

/// The workload's buckets in the terms of each framework that has them.
fn framework_options(profile: &Profile, workload: &str, buckets: &Buckets) -> Vec<(Framework, String)> {
    let mut fitted = [profile.clone()];
    fitted[0].fit_workloads(&Workloads([workload.to_owned()].into()));
    let export = Export { profiles: &fitted, job: JobTraits::default(), directory: DEFAULT_DIRECTORY };
    let option = |format: &Format| {
        let framework = format.framework().filter(|one| buckets.parallelism.frameworks().contains(one))?;
        Some((framework, export.render(*format).ok()?))
    };
    Format::ALL
        .iter()
        .filter(|_| buckets.bytes.or(buckets.gather_bytes).is_some())
        .filter_map(option)
        .collect()
}

fn bench_line(profile: &Profile) -> String {
    let Profile { backend, nodes, ranks, .. } = *profile;
    let collective = profile.rules.first().map_or(Collective::AllReduce, |rule| rule.collective);
    let measured = profile.fingerprint.as_ref().and_then(|facts| facts.transport());
    let transport =
        measured.filter(|_| backend.capabilities().uses_transports).map_or("", Transport::forcing_flag);
    let bench = format!("ringtune bench {collective} --backend {backend}{transport} --profile profile.json");
    match nodes {
        1 => format!("{bench} --ranks {ranks}"),
        _ => format!("WORLD_SIZE={ranks} {bench}"),
    }
}
