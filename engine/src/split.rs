//! Connecting some of a communicator's ranks anew, wherever its buffers are.

use std::sync::Arc;
use std::time::Duration;

use ringtune_core::{Backend, Profile};

use crate::Error;
use crate::communicator_core::CommunicatorCore;
use crate::control::SubgroupContact;
use crate::transport::Connections;

/// A communicator that others can be split from. It only has to gather a few bytes from each rank.
pub(crate) trait Parent {
    fn core(&self) -> &CommunicatorCore;

    /// An AllGather in place on host memory, which has ended when this returns.
    fn gather_bytes(&mut self, shares: &mut [u8]) -> Result<(), Error>;

    /// Connects the ranks of this rank's `color`, in order of `key` and then of their rank here. All ranks must call this.
    fn connect_color(
        &mut self,
        color: Option<u32>,
        key: u32,
        timeout: Duration,
    ) -> Result<Option<(CommunicatorCore, Connections)>, Error> {
        let (own, ranks) =
            ([color.map_or(0, |color| u64::from(color) + 1), key.into()], self.core().roster.ranks());
        let mut choices = vec![own; ranks as usize];
        self.gather_bytes(bytemuck::cast_slice_mut(&mut choices))?;
        let mut members =
            Vec::from_iter((0..ranks).filter(|rank| color.is_some() && choices[*rank as usize][0] == own[0]));
        members.sort_by_key(|rank| choices[*rank as usize][1]);
        let (backend, profiles) = (self.core().planner.shape.backend, self.core().profiles.clone());
        self.connect_subgroup(&members, backend, profiles, timeout)
    }

    /// Connects `members` anew, as the core of another communicator. All ranks must call this. One that is not among
    /// its `members` gets nothing.
    fn connect_subgroup(
        &mut self,
        members: &[u32],
        backend: Backend,
        profiles: Arc<[Profile]>,
        timeout: Duration,
    ) -> Result<Option<(CommunicatorCore, Connections)>, Error> {
        let core = self.core();
        // After a failure here, the other ranks must not wait for this one's contact.
        let (contact, listeners) = core.subgroups.listen().map_err(|error| core.fail(error))?;
        let mut contacts: Vec<SubgroupContact> = vec![contact; core.roster.ranks() as usize];
        self.gather_bytes(contacts.as_flattened_mut())?;
        let membership = self.core().subgroups.membership(members, &contacts, listeners);
        membership
            .map(|membership| CommunicatorCore::connect(membership, backend, profiles, timeout))
            .transpose()
    }
}
