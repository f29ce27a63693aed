//! A new communicator among the ranks of an existing one. They know each other already, so it needs no rendezvous.

use std::net::IpAddr;
use std::sync::Arc;

use socket2::Socket;

use super::handshake::AuthKey;
use super::joining::{Membership, SOCKET_NAME_BYTES, open_unix_listener};
use super::listener::bind_tcp;
use super::plane::ControlPlane;
use super::roster::Roster;
use crate::Error;
use crate::verbs::RdmaPorts;

/// What each rank tells the others: its new port and socket, its nearest RDMA ports, and a salt for the key.
pub(crate) type SubgroupContact = [u8; 2 + SOCKET_NAME_BYTES + 4 + 32];

/// What a rank needs of its control plane to start a subgroup. A GPU's proxy thread keeps the plane itself.
pub(crate) struct Subgroups {
    rank: u32,
    roster: Arc<Roster>,
    key: AuthKey,
    gateway: IpAddr,
    ports: RdmaPorts,
}

impl Subgroups {
    pub(crate) fn of(control: &ControlPlane) -> Self {
        Self {
            rank: control.rank,
            roster: control.roster.clone(),
            key: control.key,
            gateway: control.gateway,
            ports: control.adapters().ports.clone(),
        }
    }

    /// Makes later subgroups, and theirs, use the RDMA adapters that are nearest to the GPU at `bus_id`.
    #[cfg(feature = "cuda")]
    pub(crate) fn prefer_adapters_near(&mut self, bus_id: &str) {
        self.ports.prefer_gpu(bus_id);
    }

    pub(crate) fn listen(&self) -> Result<(SubgroupContact, Vec<Socket>), Error> {
        let address = self.roster.members[self.rank as usize].contact.address;
        let (tcp, port) = bind_tcp(address, 0).map_err(|error| Error::system("listen for peers", error))?;
        let (unix, name) = open_unix_listener()?;
        let contact =
            [&port.to_le_bytes(), name.as_bytes(), &self.ports.nearest.to_le_bytes(), &AuthKey::random()?.0]
                .concat();
        Ok((contact.try_into().expect("a socket's name has a fixed length"), vec![tcp, unix]))
    }

    /// `members` are ranks here, in their new order, and `contacts` holds every rank's.
    pub(crate) fn membership(
        &self,
        members: &[u32],
        contacts: &[SubgroupContact],
        listeners: Vec<Socket>,
    ) -> Option<Membership> {
        let rank = members.iter().position(|member| *member == self.rank)? as u32;
        let mut roster = self.roster.subset(members);
        for (member, contact) in
            roster.members.iter_mut().zip(members.iter().map(|rank| contacts[*rank as usize]))
        {
            member.contact.port = u16::from_le_bytes([contact[0], contact[1]]);
            member.contact.socket = String::from_utf8_lossy(&contact[2..][..SOCKET_NAME_BYTES]).into_owned();
            member.rdma.nearest = bytemuck::pod_read_unaligned(&contact[2 + SOCKET_NAME_BYTES..][..4]);
        }
        let salt = AuthKey(*contacts[members[0] as usize].last_chunk().expect("a contact ends in a salt"));
        Some(Membership {
            rank,
            roster,
            key: self.key.derive(&salt),
            listeners,
            gateway: self.gateway,
            ports: self.ports.clone(),
        })
    }
}
