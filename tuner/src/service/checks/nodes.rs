//! What checks have found about nodes, for the operator, sweeps, pages and metrics.

use std::collections::BTreeMap;
use std::time::SystemTime;

use ringtune_api::{NodeHealth, NodeResult, SlowHost, SweepStatus};
use ringtune_core::check_name;
use ringtune_core::limits::{MAX_NAME_BYTES, check_printable};
use sqlx::AnyConnection;

use crate::health::ClusterHealth;
use crate::pages::{self, Site};
use crate::store::checks::{records, verdicts};
use crate::{Error, Service};

/// A report has the histories of this many nodes, the worst first.
const MAX_REPORTED_HISTORIES: usize = 32;
const REPORTED_CHECKS: u32 = 10;
/// A sweep's holds name this many nodes.
const MAX_HELD_FOR: usize = 20;

/// Keeps each node's worst verdict, so that a pass on one backend does not clear a fault on another.
fn worst_of_each(latest: Vec<NodeHealth>) -> Vec<NodeHealth> {
    let same_node = latest.chunk_by(|one, next| one.result.name == next.result.name);
    same_node
        .filter_map(|own| own.iter().max_by_key(|health| (health.result.verdict, health.checked_at)).cloned())
        .collect()
}

/// A sentence for each node of `sweep` that its latest check found bad.
pub(in crate::service) async fn bad_nodes(
    connection: &mut AnyConnection,
    sweep: &SweepStatus,
) -> Result<Vec<String>, Error> {
    let describe = |NodeHealth { result: NodeResult { name, verdict, reason, .. }, .. }| {
        format!(
            "it ran on node {name}, whose latest check found it {verdict} ({})",
            reason.unwrap_or_default()
        )
    };
    let bad = worst_of_each(verdicts::bad_in_sweep(connection, sweep).await?);
    Ok(bad.into_iter().take(MAX_HELD_FOR).map(describe).collect())
}

impl Service {
    /// The latest verdict of each node of `cluster` that a check has measured, by name.
    pub async fn node_health(&self, cluster: &str) -> Result<Vec<NodeHealth>, Error> {
        check_name("cluster", cluster)?;
        Ok(worst_of_each(verdicts::latest(&mut *self.store.acquire().await?, cluster).await?))
    }

    /// Up to `limit` of one node's verdicts, newest first.
    pub async fn node_history(
        &self,
        cluster: &str,
        node: &str,
        limit: u32,
    ) -> Result<Vec<NodeHealth>, Error> {
        check_name("cluster", cluster)?;
        check_printable("node", node, MAX_NAME_BYTES)?;
        match verdicts::history(&mut *self.store.acquire().await?, cluster, node, limit).await? {
            history if history.is_empty() => {
                Err(Error::NotFound(format!("no check of cluster {cluster} has had node {node}")))
            }
            history => Ok(history),
        }
    }

    /// The hosts that the cluster's jobs have named as slow, and that no check has measured since.
    pub(crate) async fn unchecked_slow_hosts(&self, cluster: &str) -> Result<Vec<SlowHost>, Error> {
        let mut hosts = self.slow_hosts(cluster).await?;
        if !hosts.is_empty() {
            let checked = BTreeMap::from_iter(
                self.node_health(cluster).await?.into_iter().map(|node| (node.result.name, node.checked_at)),
            );
            hosts.retain(|slow| checked.get(&slow.host).is_none_or(|time| *time < slow.named_at));
        }
        Ok(hosts)
    }

    /// Each cluster that has been checked, by name.
    pub(crate) async fn cluster_health(&self) -> Result<BTreeMap<String, ClusterHealth>, Error> {
        let connection = &mut *self.store.acquire().await?;
        let mut all = BTreeMap::<_, ClusterHealth>::new();
        for (cluster, nodes) in verdicts::count_nodes(connection).await? {
            all.entry(cluster).or_default().nodes = nodes as usize;
        }
        for (cluster, health) in verdicts::bad(connection).await? {
            all.entry(cluster).or_default().bad.push(health);
        }
        for check in records::latest_ended(connection).await? {
            let own = all.entry(check.spec.cluster.clone()).or_default();
            own.latest = Some(check);
        }
        all.values_mut().for_each(|own| own.bad = worst_of_each(std::mem::take(&mut own.bad)));
        Ok(all)
    }

    /// A check as one HTML document that needs nothing else. Without an id, the cluster's latest that has ended.
    pub async fn check_report(&self, cluster: &str, id: Option<&str>) -> Result<String, Error> {
        check_name("cluster", cluster)?;
        let id = match id {
            Some(id) => self.check_id(id).await?,
            None => {
                let latest = self.cluster_health().await?.remove(cluster).and_then(|own| own.latest);
                latest
                    .ok_or_else(|| {
                        Error::NotFound(format!(
                            "no check of cluster {cluster} has ended; run `ringtune check`"
                        ))
                    })?
                    .id
            }
        };
        let check = self.check(&id, SystemTime::now()).await?;
        let (connection, mut histories) = (&mut *self.store.acquire().await?, Vec::new());
        for node in pages::checks::worst_first(&check.results.nodes).into_iter().take(MAX_REPORTED_HISTORIES)
        {
            histories
                .push(verdicts::history(connection, &check.spec.cluster, &node.name, REPORTED_CHECKS).await?);
        }
        let site = Site::standalone(self.storage_flag());
        Ok(pages::checks::check::page(&site, &check, &histories).render(&site))
    }
}
