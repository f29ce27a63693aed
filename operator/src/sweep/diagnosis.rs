//! What a Job and its pods say about why an attempt has not started, or has ended.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ContainerState, Pod, PodCondition};
use kube::ResourceExt;

use crate::conditions::StatusNote;

/// An agent's exit status for a request that no retry can meet.
const WRONG_USAGE: i32 = 2;

pub(super) enum AttemptEnd {
    Retryable(StatusNote),
    Permanent(StatusNote),
}

/// Why the attempt has ended, if it has. Once one pod is lost the Job ends the others, so the earliest cause counts.
pub(super) fn ending(job: &Job, pods: &[Pod]) -> Option<AttemptEnd> {
    let interrupted =
        |reason, message: String| Some(AttemptEnd::Retryable(StatusNote::warning(reason, message)));
    if let Some((pod, disruption)) =
        pods.iter().find_map(|pod| Some((pod, condition(pod, "DisruptionTarget", "True")?)))
    {
        let reason = if disruption.reason.as_deref() == Some("PreemptionByScheduler") {
            "Preempted"
        } else {
            "Disrupted"
        };
        return interrupted(reason, format!("{} was evicted: {}", describe(pod), text(&disruption.message)));
    }
    let (deleted, kept): (Vec<_>, Vec<_>) =
        pods.iter().partition(|pod| pod.metadata.deletion_timestamp.is_some());
    let exits = kept
        .iter()
        .flat_map(|pod| states(pod).filter_map(move |state| Some((pod, state.terminated.as_ref()?))));
    if let Some((pod, exit)) =
        exits.filter(|(_, exit)| exit.exit_code != 0).min_by_key(|(_, exit)| exit.finished_at.clone())
    {
        // The message is the end of the log, which an agent closes with its error.
        let last_error = text(&exit.message).rsplit_once("error: ").map(|(_, error)| error.trim());
        let cause = last_error.unwrap_or(text(&exit.reason));
        let message = format!("{} exited with status {}: {cause}", describe(pod), exit.exit_code);
        return match exit.exit_code {
            WRONG_USAGE => Some(AttemptEnd::Permanent(StatusNote::warning("AgentRefused", message))),
            _ => interrupted("AgentFailed", message),
        };
    }
    for pod in kept {
        if let Some(status) = pod.status.as_ref().filter(|status| text(&status.phase) == "Failed") {
            return interrupted("Disrupted", format!("{} failed: {}", describe(pod), text(&status.message)));
        }
    }
    let conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let mut failures = conditions
        .filter(|found| found.status == "True" && matches!(&*found.type_, "Failed" | "FailureTarget"));
    match failures.next().map(|failure| (text(&failure.reason), text(&failure.message))) {
        Some(("PodFailurePolicy", message)) => {
            interrupted("Disrupted", format!("a pod was preempted or evicted: {message}"))
        }
        Some(("DeadlineExceeded", _)) => interrupted("DeadlineExceeded", "it ran past its deadline".into()),
        Some(_) => interrupted("Disrupted", "a pod was deleted".into()),
        None => interrupted("Disrupted", format!("{} was deleted", describe(deleted.first()?))),
    }
}

/// What keeps the pods from starting, if anything does.
pub(super) fn obstacle(pods: &[Pod], refusal: Option<&str>, wanted: u32) -> Option<StatusNote> {
    if let Some(refusal) = refusal.filter(|_| pods.len() < wanted as usize) {
        return Some(StatusNote::warning("PodRefused", refusal));
    }
    let unplaced: Vec<_> = pods.iter().filter_map(|pod| condition(pod, "PodScheduled", "False")).collect();
    if let Some(first) = unplaced.first() {
        let message =
            format!("{} of {wanted} pod(s) cannot be scheduled: {}", unplaced.len(), text(&first.message));
        return Some(StatusNote::warning("Unschedulable", message));
    }
    let mut waits =
        pods.iter().flat_map(|pod| states(pod).filter_map(move |state| Some((pod, state.waiting.as_ref()?))));
    let (pod, wait) = waits
        .find(|(_, wait)| !matches!(text(&wait.reason), "" | "ContainerCreating" | "PodInitializing"))?;
    let message = format!("{} is in {}: {}", describe(pod), text(&wait.reason), text(&wait.message));
    Some(StatusNote::warning("PodNotStarting", message))
}

/// Why pods are late although nothing blocks them.
pub(super) fn stragglers(pods: &[Pod], wanted: u32) -> String {
    let is_running = |pod: &&Pod| pod.status.as_ref().is_some_and(|status| text(&status.phase) == "Running");
    match pods.iter().find(|pod| !is_running(pod)) {
        Some(pod) => format!("{} was still being created, or pulling its image", describe(pod)),
        None if pods.len() < wanted as usize => format!("its Job created {} of {wanted} pod(s)", pods.len()),
        None => "they ran, but not all of their agents reached the tuner".into(),
    }
}

fn describe(pod: &Pod) -> String {
    match pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) {
        Some(node) => format!("pod {} on node {node}", pod.name_any()),
        None => format!("pod {}", pod.name_any()),
    }
}

fn condition<'a>(pod: &'a Pod, kind: &str, status: &str) -> Option<&'a PodCondition> {
    pod.status
        .as_ref()?
        .conditions
        .as_ref()?
        .iter()
        .find(|found| found.type_ == kind && found.status == status)
}

fn states(pod: &Pod) -> impl Iterator<Item = &ContainerState> {
    let lists =
        pod.status.iter().flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
    lists.flatten().flatten().filter_map(|container| container.state.as_ref())
}

fn text(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}
