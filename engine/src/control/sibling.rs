//! A second communicator of the same ranks. They know each other already, so it needs no rendezvous.

use socket2::Socket;

use super::handshake::Key;
use super::joining::{SOCKET_NAME_BYTES, open_unix_listener};
use super::listener::bind_tcp;
use super::{Admission, Control};
use crate::Error;

/// What each rank tells the others: its new port and socket, and a salt for the key.
pub(crate) type Ticket = [u8; 2 + SOCKET_NAME_BYTES + 32];

impl Control {
    pub(crate) fn listen_anew(&self) -> Result<(Ticket, Vec<Socket>), Error> {
        let address = self.roster.members[self.rank as usize].contact.address;
        let (tcp, port) = bind_tcp(address, 0).map_err(|error| Error::system("listen for peers", error))?;
        let (unix, name) = open_unix_listener()?;
        let ticket = [&port.to_le_bytes(), name.as_bytes(), &Key::random()?.0].concat();
        Ok((ticket.try_into().expect("a socket's name has a fixed length"), vec![tcp, unix]))
    }

    /// `members` are ranks here, in their new order, and `tickets` holds every rank's.
    pub(crate) fn admit_sibling(
        &self,
        members: &[u32],
        tickets: &[Ticket],
        listeners: Vec<Socket>,
    ) -> Option<Admission> {
        let rank = members.iter().position(|member| *member == self.rank)? as u32;
        let mut roster = self.roster.subset(members);
        for (member, ticket) in
            roster.members.iter_mut().zip(members.iter().map(|rank| tickets[*rank as usize]))
        {
            member.contact.port = u16::from_le_bytes([ticket[0], ticket[1]]);
            member.contact.socket = String::from_utf8_lossy(&ticket[2..][..SOCKET_NAME_BYTES]).into_owned();
        }
        let salt = Key(*tickets[members[0] as usize].last_chunk().expect("a ticket ends in a salt"));
        Some(Admission { rank, roster, key: self.key.derive(&salt), listeners, gateway: self.gateway })
    }
}
