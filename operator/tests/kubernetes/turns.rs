//! Giving each test the cluster to itself, as it was just after the install.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use ringtune_testkit::eventually;
use serde_json::Value;

use crate::cluster::{Cluster, ROOT, note};

/// Two of each, all on the node that is never unplugged.
pub const INSTALL: &str = r"cluster install --set operator.replicas=2,tuner.replicas=2
    --set 'operator.nodeSelector.kubernetes\.io/hostname=n1,tuner.nodeSelector.kubernetes\.io/hostname=n1'";
/// All that tests make in the default namespace, but for the demo.
const CLEAR: &str = "kubernetes run kubectl delete fabricchecks,sweepschedules,sweeps,jobs,services,quota,pods --wait=false \
                     --field-selector metadata.name!=two-nodes,metadata.name!=kubernetes";

/// What the first test that needs it sets up, and what the next test must undo.
struct SharedState {
    has_started: bool,
    installation: Option<Installation>,
    /// The agents' pods of the demo sweep, as they were while it ran.
    demo_agents: Option<Vec<Value>>,
    /// Lines for [`Cluster::script`].
    repairs: Vec<String>,
}

/// What the first install printed, and the pods and Sweeps that there were just after it.
pub struct Installation {
    pub notes: String,
    pub objects: Vec<Value>,
}

static STATE: Mutex<SharedState> = Mutex::new(SharedState {
    has_started: false,
    installation: None,
    demo_agents: None,
    repairs: Vec::new(),
});

/// One test's use of the cluster.
///
/// The first turn starts the cluster and installs the chart. Each later one begins by deleting what the last test
/// left and undoing what it changed, so a test that fails does not take the others with it.
pub struct Turn {
    cluster: Cluster,
    state: MutexGuard<'static, SharedState>,
    start: Instant,
    /// The number of requests in the audit log before this turn.
    audited: usize,
}

/// Keeps the other tests waiting, for one that has a cluster of its own.
pub fn exclude_others() -> impl Sized {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Turn {
    pub fn take() -> Self {
        let state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
        let mut turn = Self { cluster: Cluster::new(), state, start: Instant::now(), audited: 0 };
        if !std::mem::replace(&mut turn.state.has_started, true) {
            turn.install();
        }
        assert!(turn.state.installation.is_some(), "the install has failed; see the first test");
        for line in std::mem::take(&mut turn.state.repairs) {
            turn.script(&line).text();
        }
        eventually("the last test's pods are gone", || turn.list("pods").iter().all(has_ended).then_some(()));
        note(format_args!("    the cluster was ready in {:.1?}", turn.start.elapsed()));
        (turn.start, turn.audited) = (Instant::now(), turn.audit().len());
        turn
    }

    fn install(&mut self) {
        extern "C" fn stop_cluster() {
            let _ = Command::new(format!("{ROOT}/scripts/cluster")).arg("down").status();
        }
        // SAFETY: the function has the right type. The harness has no other hook for the end of its tests.
        unsafe { libc::atexit(stop_cluster) };
        self.script("cluster start").text();
        let notes = self.script(INSTALL).text();
        self.kubectl("create secret generic bench-secret --from-literal secret=what-the-examples-need");
        self.state.installation = Some(Installation { notes, objects: self.list("pods,sweeps") });
    }

    pub fn installation(&self) -> &Installation {
        self.state.installation.as_ref().unwrap()
    }

    /// Makes sure that the example Sweep `two-nodes` has published revision 1 of `demo`, and returns its agents.
    pub fn demo(&mut self) -> Vec<Value> {
        if self.state.demo_agents.is_none() {
            self.kubectl("apply -f examples/kubernetes/sweep.yaml");
            self.sweep_with_reason("two-nodes", "Measuring");
            self.state.demo_agents = Some(self.agents("two-nodes"));
        }
        self.sweep_with_reason("two-nodes", "Published");
        self.state.demo_agents.clone().unwrap()
    }

    /// Excuses the requests that were refused so far. Pods that outlive an uninstall have lost their roles.
    pub fn excuse_refusals(&mut self) {
        self.audited = self.audit().len();
    }

    /// Has the next test begin with this line for [`Cluster::script`], however this one ends.
    pub fn undo_with(&mut self, line: &str) {
        self.state.repairs.push(line.into());
    }
}

fn has_ended(pod: &Value) -> bool {
    pod["status"]["phase"] == "Succeeded" || pod["status"]["phase"] == "Failed"
}

impl std::ops::Deref for Turn {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.state.repairs.push(CLEAR.into());
        note(format_args!(
            "    {} took {:.0?}",
            std::thread::current().name().unwrap(),
            self.start.elapsed()
        ));
        if !std::thread::panicking() {
            let mut forbidden = self.audit().split_off(self.audited);
            forbidden.retain(|request| request["responseStatus"]["code"] == 403);
            return assert_eq!(forbidden, [] as [Value; 0], "the chart's roles lack a right");
        }
        // It may have ended with the release scaled down, changed or gone.
        self.state.repairs.push(INSTALL.into());
        let logs = "logs --prefix --tail 25 -l app.kubernetes.io/name=ringtune";
        let events =
            "get events --sort-by .metadata.creationTimestamp --field-selector involvedObject.kind!=Pod";
        for line in ["get sweeps,fabricchecks,pods -A -o wide", events, logs, &format!("{logs} -n ringtune")]
        {
            println!("{}", self.run(&format!("kubectl --request-timeout 20s {line}")).stdout);
        }
    }
}
