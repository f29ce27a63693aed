use tempfile::TempDir;

use super::*;

const UNUSED: &str = "0000:0000:0000:0000:0000:0000:0000:0000";

/// Each adapter is its name, link layer, rate, NUMA node, and GIDs with their types and interfaces.
type FakeAdapter<'a> = (&'a str, &'a str, u32, i32, &'a [[&'a str; 3]]);

fn sysfs(adapters: &[FakeAdapter<'_>]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    let write = |file: String, text: &str| {
        let path = root.path().join("class").join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
    };
    write("net/net1/operstate".into(), "up");
    for (name, link, rate, numa, gids) in adapters {
        let port = format!("infiniband/{name}/ports/1");
        write(format!("{port}/state"), if *rate == 0 { "1: DOWN" } else { "4: ACTIVE" });
        write(format!("{port}/link_layer"), link);
        write(
            format!("infiniband/{name}/node_type"),
            if name.starts_with("iw") { "4: RNIC" } else { "1: CA" },
        );
        write(format!("{port}/rate"), &format!("{rate} Gb/sec (4X NDR)"));
        write(format!("infiniband/{name}/device/numa_node"), &numa.to_string());
        for (index, [gid, kind, interface]) in gids.iter().enumerate() {
            write(format!("{port}/gids/{index}"), gid);
            write(format!("{port}/gid_attrs/types/{index}"), kind);
            write(format!("{port}/gid_attrs/ndevs/{index}"), interface);
        }
    }
    root
}

fn found(adapters: &[FakeAdapter<'_>], options: RdmaOptions) -> Result<RdmaPorts, String> {
    let root = sysfs(adapters);
    let all = usable_ports(root.path(), &active_ports(root.path()), &options, |_| Ok(()))?;
    Ok(RdmaPorts { options, all, ..RdmaPorts::default() })
}

const INFINIBAND: &[[&str; 3]] = &[["fe80:0000:0000:0000:0c42:a103:0001:0002", "IB/RoCE v1", ""]];

/// InfiniBand ports of one rate, with these names.
#[cfg(feature = "cuda")]
pub(in crate::verbs) fn named(names: &[&str]) -> RdmaPorts {
    let adapters = Vec::from_iter(names.iter().map(|name| (*name, "InfiniBand", 400, 0, INFINIBAND)));
    found(&adapters, RdmaOptions::default()).unwrap()
}

#[test]
fn the_gid_is_routable_of_version_2_and_this_pod_s_own() {
    let gids = [
        ["fe80:0000:0000:0000:0c42:a1ff:fe01:0002", "IB/RoCE v1", "net1"],
        ["fe80:0000:0000:0000:0c42:a1ff:fe01:0002", "RoCE v2", "net1"],
        ["0000:0000:0000:0000:0000:ffff:0a00:0001", "IB/RoCE v1", "net1"],
        ["0000:0000:0000:0000:0000:ffff:0a00:0002", "RoCE v2", "ens1"],
        ["fd00:0000:0000:0000:0000:0000:0000:0001", "RoCE v2", "net1"],
        ["0000:0000:0000:0000:0000:ffff:0a00:0001", "RoCE v2", "net1"],
        [UNUSED, "", ""],
    ];
    let chosen = |count: usize, gid_index| {
        let ports = found(
            &[("mlx5_0", "Ethernet", 100, 0, &gids[..count])],
            RdmaOptions { gid_index, ..RdmaOptions::default() },
        );
        ports.map(|ports| ports.all[0].gid_index)
    };
    assert_eq!([7, 5, 4].map(|count| chosen(count, None)), [Ok(5), Ok(4), Ok(3)]);
    assert_eq!(chosen(7, Some(1)), Ok(1));
    assert!(chosen(3, None).unwrap_err().starts_with("mlx5_0 has no routable RoCE v2 GID"));
    assert!(chosen(7, Some(6)).unwrap_err().contains("no GID at index 6; unset NCCL_IB_GID_INDEX"));
}

#[test]
fn a_rank_s_rails_are_the_fastest_infiniband_ports_on_its_numa_node() {
    let roce: &[_] = &[["0000:0000:0000:0000:0000:ffff:0a00:0001", "RoCE v2", "net1"]];
    let adapters = [
        ("mlx5_0", "InfiniBand", 400, 0, INFINIBAND),
        ("mlx5_1", "Ethernet", 400, 0, roce),
        ("mlx5_2", "InfiniBand", 100, 1, INFINIBAND),
        ("mlx5_3", "InfiniBand", 0, 1, INFINIBAND),
        ("mlx5_4", "InfiniBand", 400, 1, INFINIBAND),
        ("mlx5_10", "InfiniBand", 400, 1, INFINIBAND),
    ];
    let mut ports = found(&adapters, RdmaOptions::default()).unwrap();
    assert_eq!(
        Vec::from_iter(ports.all.iter().map(|port| &*port.name)),
        ["mlx5_0", "mlx5_2", "mlx5_4", "mlx5_10"]
    );
    for (numa, nearest) in [(Some(0), 0b0001), (Some(1), 0b1100), (Some(2), 0b1101), (None, 0b1101)] {
        ports.prefer_node(numa);
        assert_eq!(ports.nearest, nearest, "{numa:?}");
    }
    assert_eq!(ports.network().unwrap(), "InfiniBand 400 Gb/s");

    let listed =
        |list: &str| found(&adapters, RdmaOptions { adapters: Some(list.into()), ..RdmaOptions::default() });
    assert_eq!(listed("=mlx5_1").unwrap().network().unwrap(), "RoCE 400 Gb/s");
    assert!(listed("mlx5_3").unwrap_err().starts_with("NCCL_IB_HCA allows none"));
    assert_eq!(found(&adapters[3..4], RdmaOptions::default()).unwrap_err(), "no RDMA port is up");
    // One slow InfiniBand port does not displace a faster network of RoCE.
    let mixed = found(&adapters[1..3], RdmaOptions::default()).unwrap();
    assert_eq!(mixed.network().unwrap(), "RoCE 400 Gb/s");
}

#[test]
fn efa_and_iwarp_are_passed_over_and_count_as_no_working_adapter() {
    for (name, link) in [("rdmap0s6", "Unknown"), ("iwp1s0", "Ethernet")] {
        let adapters = [(name, link, 100, 0, INFINIBAND)];
        let why = found(&adapters, RdmaOptions { gid_index: Some(0), ..RdmaOptions::default() }).unwrap_err();
        assert_eq!(why, format!("{name} is neither InfiniBand nor RoCE"));
        assert_eq!(active_ports(sysfs(&adapters).path())[0].is_infiniband, None);
    }
}

#[test]
fn a_bad_variable_is_the_reason_for_having_no_ports() {
    let options = RdmaOptions::from_variables(|name| (name == "NCCL_IB_PKEY").then(|| "0x8001".into()));
    let why = found(&[("mlx5_0", "InfiniBand", 400, 0, INFINIBAND)], options).unwrap_err();
    assert_eq!(why, r#"NCCL_IB_PKEY is "0x8001", which is not a number from 0 to 255"#);
}
