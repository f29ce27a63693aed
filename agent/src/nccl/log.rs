//! What NCCL's log says about a communicator that has just connected.

use std::collections::BTreeSet;

use ringtune_core::Fingerprint;

/// The facts in a process's whole `log`, whose part from `start` on is about one communicator.
pub(super) fn facts(log: &str, start: usize) -> Fingerprint {
    let after =
        |phrase: &str| log.lines().find_map(|line| Some(line.split_once(phrase)?.1.trim().to_owned()));
    let paths: BTreeSet<_> = log[start..].lines().filter_map(path_in).collect();
    let transport = (!paths.is_empty()).then(|| (Fingerprint::TRANSPORT, Vec::from_iter(paths).join(", ")));
    let named = [
        ("network", after("Using network ")),
        ("networkPlugin", after("NET/Plugin: Loaded net plugin ")),
        ("tuner", after("ringtune: forwarding to tuner ")),
    ];
    named.into_iter().map(|(name, value)| (name, value.unwrap_or("none".into()))).chain(transport).collect()
}

pub(super) fn channels(log: &str) -> Option<u32> {
    log.lines().find_map(|line| line.split_once(" coll channels")?.0.rsplit(' ').next()?.parse().ok())
}

/// The kind of path in a line such as `Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/3/GDRDMA`.
fn path_in(line: &str) -> Option<String> {
    let path = line.split_once(" -> ")?.1.split_once(" via ")?.1;
    let mut parts = path.split('/');
    match parts.next()? {
        "NET" => {
            Some(format!("NET/{}{}", parts.next()?, if path.contains("/GDRDMA") { "/GDRDMA" } else { "" }))
        }
        kind @ ("P2P" | "SHM") => Some(kind.into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_keep_what_holds_for_all_ranks_and_only_this_communicator_s_paths() {
        let earlier = "a:1:1 [0] NCCL INFO NET/Plugin: Loaded net plugin Some Fabric (v10)
a:1:1 [0] NCCL INFO Using network Some Fabric
a:1:1 [0] NCCL INFO 8 coll channels, 0 collnet channels, 0 nvls channels
a:1:1 [0] NCCL INFO Channel 00 : 0[0] -> 1[1] via SHM/direct/direct
";
        let own = "a:1:1 [0] NCCL INFO 24 coll channels, 24 collnet channels, 16 nvls channels
a:1:2 [0] NCCL INFO Channel 03/0 : 0[0] -> 1[1] via P2P/CUMEM/read
a:1:2 [0] NCCL INFO Channel 04/0 : 0[0] -> 8[0] [send] via NET/Some Fabric/3(1)/GDRDMA(PCI)
a:1:2 [0] NCCL INFO Channel 05/0 : 9[1] -> 0[0] [receive] via NET/Some Fabric/0/GDRDMA
";
        let expected = [
            ("network", "Some Fabric"),
            ("networkPlugin", "Some Fabric (v10)"),
            ("tuner", "none"),
            ("transport", "NET/Some Fabric/GDRDMA, P2P"),
        ];
        let expected = expected.into_iter().map(|(name, value)| (name, value.to_owned())).collect();
        assert_eq!(facts(&format!("{earlier}{own}"), earlier.len()), expected);
        assert_eq!((channels(own), channels("")), (Some(24), None));
    }
}
