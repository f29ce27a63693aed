//! NCCL's sends and receives, which must be in a group.

use std::cell::RefCell;
use std::ffi::c_int;

use crate::cuda::memory::memory;
use crate::cuda::streams::{Stream, spend};
use crate::exports::exports;
use crate::machine::MACHINE;
use crate::nccl::{Comm, remote};

const BYTES: c_int = 1;

struct Parcel {
    is_sent: bool,
    start: usize,
    data: Vec<u8>,
    peer: u32,
    comm: &'static Comm,
    stream: Option<&'static Stream>,
}

thread_local! {
    static GROUP: RefCell<Option<Vec<Parcel>>> = const { RefCell::new(None) };
}

fn add(
    is_sent: bool,
    [start, count]: [usize; 2],
    [datatype, peer]: [c_int; 2],
    comm: &'static Comm,
    stream: Option<&'static Stream>,
) {
    assert_eq!(datatype, BYTES);
    let parcel =
        Parcel { is_sent, start, data: memory().at(start, count).to_vec(), peer: peer as u32, comm, stream };
    GROUP.with_borrow_mut(|group| group.as_mut().expect("a group has been started").push(parcel));
}

fn run(mut parcels: Vec<Parcel>) -> Result<(), c_int> {
    let Parcel { comm, stream, .. } = parcels[0];
    MACHINE.note(&format!("group calls={}", parcels.len()));
    let exchanged = comm.engine.lock().unwrap().group(|group| {
        for Parcel { is_sent, data, peer, .. } in &mut parcels {
            if *is_sent {
                group.send(data, *peer)
            } else {
                group.recv(data, *peer)
            };
        }
    });
    exchanged.map_err(remote)?;
    for Parcel { start, data, .. } in parcels.iter().filter(|parcel| !parcel.is_sent) {
        memory().at(*start, data.len()).copy_from_slice(data);
    }
    spend(stream, 10.0 + parcels.iter().map(|parcel| parcel.data.len()).sum::<usize>() as f64 / 1e5);
    Ok(())
}

exports! {
    fn ncclGroupStart() { assert!(GROUP.replace(Some(Vec::new())).is_none()) }
    fn ncclGroupEnd() { run(GROUP.take().expect("a group has been started")) }
    fn ncclSend(start: usize, count: usize, datatype: c_int, peer: c_int, comm: &'static Comm, stream: Option<&'static Stream>) {
        add(true, [start, count], [datatype, peer], comm, stream)
    }
    fn ncclRecv(start: usize, count: usize, datatype: c_int, peer: c_int, comm: &'static Comm, stream: Option<&'static Stream>) {
        add(false, [start, count], [datatype, peer], comm, stream)
    }
}
