//! One round of measuring the links between nodes. Each node's first rank speaks for it.

use std::time::{Duration, Instant};

use ringtune_engine::Communicator;
use ringtune_model::{Link, LinkMatrix};

use crate::Error;

const PINGS: usize = 15;
const FIRST_BURST: usize = 64 << 10;
const LARGEST_BURST: usize = 32 << 20;
/// A shorter burst would show the buffers on the way, and not the link.
const BURST_TIME: Duration = Duration::from_millis(25);
/// Other work can only slow a burst down, so the fastest of these counts.
const BURSTS: usize = 3;

/// This rank's part of `round`: the link from its node to that round's partner.
pub(super) fn measure(control: &mut Communicator, round: u32) -> Result<LinkMatrix, Error> {
    let (rank, nodes) = (control.rank(), control.shape().nodes);
    let per_node = control.ranks() / nodes;
    let names = (0..nodes).filter_map(|node| control.node_of(node * per_node).map(str::to_owned)).collect();
    let node = rank / per_node;
    let partner = LinkMatrix::partner(node, nodes, round).filter(|_| rank % per_node == 0);
    let mut links = Vec::new();
    if let Some(partner) = partner {
        for is_sender in [node < partner, node > partner] {
            if is_sender {
                let (latency_us, bytes_per_second) = time_link(control, partner * per_node)?;
                links.push(Link { from: node, to: partner, latency_us, bytes_per_second });
            } else {
                answer(control, partner * per_node)?;
            }
        }
    }
    Ok(LinkMatrix { nodes: names, links })
}

/// Announced in place of a length, it ends the measurement.
const DONE: u64 = u64::MAX;

fn time_link(control: &mut Communicator, peer: u32) -> Result<(f64, f64), Error> {
    let mut data = Vec::new();
    let mut round_trip = |bytes: usize| {
        data.resize(data.len().max(bytes), 1_u8);
        let start = Instant::now();
        control.send(&[bytes as u64], peer)?;
        if bytes > 0 {
            control.send(&data[..bytes], peer)?;
        }
        control.recv(&mut [0_u64], peer)?;
        Ok::<_, Error>(start.elapsed())
    };
    let mut pings = (0..PINGS).map(|_| round_trip(0)).collect::<Result<Vec<_>, _>>()?;
    pings.sort();
    let (ping, mut bytes) = (pings[PINGS / 2], FIRST_BURST);
    while bytes < LARGEST_BURST && round_trip(bytes)? < BURST_TIME.max(4 * ping) {
        bytes *= 2;
    }
    let bursts = (0..BURSTS).map(|_| round_trip(bytes)).collect::<Result<Vec<_>, _>>()?;
    let fastest = bursts.into_iter().min().unwrap_or_default().as_secs_f64();
    control.send(&[DONE], peer)?;
    let sending = (fastest - pings[0].as_secs_f64()).max(fastest / 2.0);
    Ok((ping.as_secs_f64() * 1e6 / 2.0, bytes as f64 / sending))
}

fn answer(control: &mut Communicator, peer: u32) -> Result<(), Error> {
    let (mut length, mut data) = ([0_u64], Vec::<u8>::new());
    loop {
        control.recv(&mut length, peer)?;
        if length == [DONE] {
            return Ok(());
        }
        let bytes = (length[0] as usize).min(LARGEST_BURST);
        if bytes > 0 {
            data.resize(data.len().max(bytes), 0);
            control.recv(&mut data[..bytes], peer)?;
        }
        control.send(&length, peer)?;
    }
}
