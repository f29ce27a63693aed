//! NCCL's XML and the matrix of `nvidia-smi`.

use ringtune_inspect::{TopologyOverview, read_topology};
use ringtune_testkit::assert_says;
use ringtune_topology::{NicKind, PathKind, Topology};

use crate::{MATRIX, XML, as_saved};

fn read(text: impl AsRef<[u8]>) -> Topology {
    read_topology(text.as_ref()).unwrap()
}

fn nearest_nics(topology: &Topology) -> Vec<String> {
    TopologyOverview::new(topology)
        .nearest_nics
        .iter()
        .map(|one| format!("{} {:?}", one.nic, one.path.kind))
        .collect()
}

#[test]
fn xml_gives_the_tree_with_its_speeds_and_a_ring_that_avoids_the_slow_hops() {
    let topology = read(XML);
    let overview = TopologyOverview::new(&topology);
    assert_eq!(overview.ring, [0, 2, 1, 3]);
    let kinds = Vec::from_iter(topology.nics.iter().map(|nic| (&*nic.name, nic.kind)));
    assert_eq!(
        kinds,
        [("mlx5_0", NicKind::InfiniBand), ("eth0", NicKind::Ethernet), ("mlx5_1", NicKind::RoCE)]
    );
    assert_eq!(
        nearest_nics(&topology),
        ["mlx5_0 Switch", "mlx5_0 Switch", "mlx5_1 HostBridge", "mlx5_1 HostBridge"]
    );
    let lines = [
        "Socket 1  NUMA node 1  CPUs 16-31",
        "    NIC mlx5_0  InfiniBand 100 Gb/s  0000:a4:00.0  PCIe 4.0 x8, 15.8 GB/s",
        "GPU 0 to GPU 2-3: NVLink x4, 100 GB/s",
        "Its bottleneck:  NVLink x4, 100 GB/s",
        "In index order:  a host bridge (PHB), at most 31.5 GB/s, from GPU 2 to 3",
    ];
    assert_says(&overview, &lines);
    assert_says(overview.svg(), &["Best ring:       0 2 1 3", "InfiniBand 100 Gb/s", "NVLink x1, 25 GB/s"]);
}

#[test]
fn amd_s_links_are_xgmi() {
    let topology = read(XML.replace("nvlink", "xgmi").replace("sm=\"80\"", "gcn=\"gfx942\""));
    assert_eq!(topology.gpu_path(0, 1).to_string(), "xGMI x1, 64 GB/s");
}

#[test]
fn the_matrix_reads_the_same_however_it_was_saved() {
    let topology = read(MATRIX);
    let overview = TopologyOverview::new(&topology);
    assert_eq!((&*overview.ring, overview.bottleneck.unwrap().path.links), (&[0, 2, 1, 3][..], Some(2)));
    assert_eq!(overview.index_order_bottleneck.unwrap().path.kind, PathKind::CrossSocket);
    assert_eq!(
        nearest_nics(&topology),
        ["ibp3s0 Switch", "ibp3s0 Socket", "rocep9s0 CrossSocket", "rocep9s0 Switches"]
    );
    for saved in as_saved(MATRIX).into_iter().chain([MATRIX.replace('\t', "   ").replace('\x1b', "").into()])
    {
        assert_eq!(read(&saved), topology, "{}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn a_ring_of_too_many_gpus_to_try_all_orders_still_follows_the_links() {
    let cell = |one: usize, other: usize| match (one + 24 - other) % 24 {
        0 => " X",
        5 | 19 => " NV2",
        _ => " SYS",
    };
    let names = String::from_iter((0..24).map(|gpu| format!(" GPU{gpu}")));
    let row = |one| format!("\nGPU{one}{}", String::from_iter((0..24).map(|other| cell(one, other))));
    let topology = read(names + &String::from_iter((0..24).map(row)));
    assert_eq!(TopologyOverview::new(&topology).bottleneck.unwrap().path.name(), "NVLink x2");
}

#[test]
fn a_name_stays_text_in_the_picture_and_on_a_terminal() {
    let topology = read(XML.replace("mlx5_0", "&lt;script&gt;&#x9b;2J&amp;"));
    assert_says(TopologyOverview::new(&topology).svg(), &["NIC &lt;script&gt; 2J&amp;"]);
    assert_says(TopologyOverview::new(&topology), &["NIC <script> 2J&"]);
}

#[test]
fn the_facts_for_a_fingerprint_are_of_the_given_gpus_and_name_no_device() {
    let topology = read(XML);
    let facts = |gpus: &[usize]| Vec::from_iter(topology.facts(gpus).0.into_values());
    assert_eq!(facts(&[0, 1, 2, 3]), ["NVLink x4", "InfiniBand 100 Gb/s, RoCE 50 Gb/s"]);
    assert_eq!(facts(&[2, 3]), ["PCIe", "RoCE 50 Gb/s"]);
}
