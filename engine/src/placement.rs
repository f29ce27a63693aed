//! Where ranks stand in rings and trees, given where they run.

use std::collections::BTreeMap;

use ringtune_schedule::Layout;

use crate::control::RosterEntry;

/// The ranks in order of `group`, then `key`, then NUMA node.
fn arrange<G: Ord, K: Ord>(members: &[RosterEntry], sort_key: impl Fn(&RosterEntry) -> (G, K)) -> Layout {
    let member = |rank: &u32| &members[*rank as usize];
    let mut order: Vec<_> = (0..members.len() as u32).collect();
    order.sort_by_key(|rank| (sort_key(member(rank)), member(rank).host, member(rank).numa));
    let groups = order.chunk_by(|one, other| sort_key(member(one)).0 == sort_key(member(other)).0);
    Layout::grouped(&groups.map(<[u32]>::to_vec).collect::<Vec<_>>()).expect("every rank is listed once")
}

/// The groups are hosts, or on a single host, its NUMA nodes.
pub(crate) fn by_host(members: &[RosterEntry]) -> Layout {
    let is_one_host = members.iter().all(|member| member.host == 0);
    arrange(members, |member| ((member.host, member.numa.filter(|_| is_one_host)), ()))
}

/// The groups of a profile's `order`. None unless the job runs on exactly the nodes that it names.
pub(crate) fn by_order(members: &[RosterEntry], order: &[Vec<String>]) -> Option<Layout> {
    let groups = order.iter().enumerate();
    let keys: BTreeMap<_, _> = groups
        .flat_map(|(group, names)| {
            names.iter().enumerate().map(move |(position, name)| (name, (group, position)))
        })
        .collect();
    let hosts: BTreeMap<_, _> = members.iter().map(|member| (&member.node, member.host)).collect();
    hosts.keys().eq(keys.keys()).then(|| arrange(members, |member| keys[&member.node]))
}

/// `layout` with each host's ranks in the order of their `positions`. GPUs' links do not follow NUMA nodes, so a
/// single host is one group.
#[cfg(feature = "cuda")]
pub(crate) fn by_position(layout: &Layout, members: &[RosterEntry], positions: &[u32]) -> Layout {
    let host = |rank: &u32| members[*rank as usize].host;
    let mut groups = match members.iter().all(|member| member.host == 0) {
        true => vec![layout.order().to_vec()],
        false => layout.groups().map(<[u32]>::to_vec).collect(),
    };
    for ranks in groups.iter_mut().flat_map(|group| group.chunk_by_mut(|one, other| host(one) == host(other)))
    {
        ranks.sort_by_key(|rank| positions[*rank as usize]);
    }
    Layout::grouped(&groups).expect("every rank is listed once")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(keys: &[(&str, u32, Option<u32>)]) -> Vec<RosterEntry> {
        let member = |(node, host, numa): &(&str, u32, Option<u32>)| {
            let contact = serde_json::json!({"hostname": "", "port": 1, "socket": ""});
            serde_json::json!({"node": node, "host": host, "numa": numa, "crowded": false, "contact": contact})
        };
        serde_json::from_value(keys.iter().map(member).collect()).unwrap()
    }

    fn groups(layout: Layout) -> Vec<Vec<u32>> {
        layout.groups().map(<[u32]>::to_vec).collect()
    }

    #[test]
    fn ranks_stand_by_host_and_then_by_numa_node() {
        let one_host = members(&[1, 0, 1, 0].map(|numa| ("a", 0, Some(numa))));
        assert_eq!(groups(by_host(&one_host)), [[1, 3], [0, 2]]);
        let two_hosts = members(&[("a", 0, Some(1)), ("b", 1, None), ("a", 0, Some(0)), ("a", 0, Some(1))]);
        assert_eq!(groups(by_host(&two_hosts)), [vec![2, 0, 3], vec![1]]);
    }

    #[test]
    #[cfg(feature = "cuda")]
    fn positions_order_the_ranks_within_each_host() {
        let one_host = members(&[0, 0, 1, 1].map(|numa| ("a", 0, Some(numa))));
        assert_eq!(groups(by_position(&by_host(&one_host), &one_host, &[0, 2, 1, 3])), [[0, 2, 1, 3]]);
        let two_hosts =
            members(&[("a", 0), ("b", 1), ("a", 0), ("b", 1)].map(|(node, host)| (node, host, None)));
        let rack = by_order(&two_hosts, &[vec!["b".into(), "a".into()]]).unwrap();
        assert_eq!(groups(by_position(&rack, &two_hosts, &[1, 0, 0, 0])), [[1, 3, 2, 0]]);
    }

    #[test]
    fn an_order_follows_its_nodes_and_holds_on_no_others() {
        let order = [vec!["c".to_owned(), "a".into()], vec!["b".into()]];
        let job = |third| members(&[("a", 0, None), ("b", 1, None), (third, 2, None), ("a", 0, None)]);
        assert_eq!(by_order(&job("c"), &order).map(groups), Some(vec![vec![2, 0, 3], vec![1]]));
        assert_eq!((by_order(&job("d"), &order), by_order(&job("a"), &order)), (None, None));
    }
}
