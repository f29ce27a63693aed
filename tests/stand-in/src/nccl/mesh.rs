//! A TCP connection between each pair of a communicator's ranks, over which its kernels move their data.

use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};

/// Listens at `host` for a communicator's ranks, to tell each where the others listen. Returns the port.
pub(super) fn start_rendezvous(host: Ipv4Addr) -> u16 {
    let listener = TcpListener::bind((host, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || -> io::Result<()> {
        let mut arrived = Vec::new();
        loop {
            let (mut stream, _) = listener.accept()?;
            let (rank, ranks, address): (usize, usize, SocketAddr) =
                serde_json::from_slice(&read(&mut stream)?)?;
            arrived.push((rank, address, stream));
            if arrived.len() == ranks {
                break;
            }
        }
        arrived.sort_by_key(|(rank, ..)| *rank);
        let addresses = serde_json::to_vec(&Vec::from_iter(arrived.iter().map(|(_, address, _)| address)))?;
        arrived.iter().try_for_each(|(.., stream)| write(stream, &addresses))
    });
    port
}

struct Peer {
    stream: TcpStream,
    inbox: Mutex<Receiver<Vec<u8>>>,
}

/// One rank's connections, to itself too. A send never waits for its receiver.
pub(super) struct Mesh(Vec<Peer>);

impl Mesh {
    pub(super) fn connect(rendezvous: SocketAddr, rank: usize, ranks: usize) -> io::Result<Self> {
        let mut first = TcpStream::connect(rendezvous)?;
        let listener = TcpListener::bind((first.local_addr()?.ip(), 0))?;
        write(&first, &serde_json::to_vec(&(rank, ranks, listener.local_addr()?))?)?;
        let addresses: Vec<SocketAddr> = serde_json::from_slice(&read(&mut first)?)?;
        let (mut peers, mut inboxes) = (Vec::new(), Vec::new());
        for address in addresses {
            let (stream, (sender, inbox)) = (TcpStream::connect(address)?, mpsc::channel());
            stream.set_nodelay(true)?;
            write(&stream, &serde_json::to_vec(&rank)?)?;
            peers.push(Peer { stream, inbox: Mutex::new(inbox) });
            inboxes.push(Some(sender));
        }
        for _ in 0..ranks {
            let mut stream = BufReader::new(listener.accept()?.0);
            let inbox = inboxes[serde_json::from_slice::<usize>(&read(&mut stream)?)?].take().unwrap();
            std::thread::spawn(
                move || while read(&mut stream).is_ok_and(|message| inbox.send(message).is_ok()) {},
            );
        }
        Ok(Self(peers))
    }

    pub(super) fn ranks(&self) -> usize {
        self.0.len()
    }

    /// `None` means that the peer is gone.
    pub(super) fn send(&self, peer: usize, message: &[u8]) -> Option<()> {
        write(&self.0[peer].stream, message).ok()
    }

    pub(super) fn receive(&self, peer: usize) -> Option<Vec<u8>> {
        self.0[peer].inbox.lock().unwrap().recv().ok()
    }

    /// Every rank's message, in the order of the ranks.
    pub(super) fn all_gather(&self, message: &[u8]) -> Option<Vec<Vec<u8>>> {
        (0..self.ranks()).try_for_each(|peer| self.send(peer, message))?;
        (0..self.ranks()).map(|peer| self.receive(peer)).collect()
    }
}

fn write(mut stream: &TcpStream, message: &[u8]) -> io::Result<()> {
    stream.write_all(&[&message.len().to_ne_bytes(), message].concat())
}

fn read(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    let mut message = vec![0; usize::from_ne_bytes(length)];
    stream.read_exact(&mut message).map(|()| message)
}
