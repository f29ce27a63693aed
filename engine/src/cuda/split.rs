//! Splitting a communicator of GPUs.

use ringtune_core::{Collective, DataType};

use super::communicator::Communicator;
use super::driver::PinnedMemory;
use super::region::{DeviceBuffers, Region};
use crate::communicator_core::CommunicatorCore;
use crate::control::SubgroupContact;
use crate::split::Parent;
use crate::{Call, Error};

impl Communicator {
    /// Divides the ranks as [the host's communicator](crate::Communicator::split) does. Each new communicator is on the
    /// same GPUs, and chooses its own paths. This first waits for all earlier calls.
    pub fn split(&mut self, color: Option<u32>, key: u32) -> Result<Option<Self>, Error> {
        let connected = self.connect_color(color, key, self.launcher.shared.timeout())?;
        connected.map(|connected| Self::start(connected, self.gpu, self.peer_access)).transpose()
    }
}

impl Parent for Communicator {
    fn core(&self) -> &CommunicatorCore {
        &self.core
    }

    /// The proxy thread has the connections, so the kernel does this, on pinned memory.
    fn gather_bytes(&mut self, shares: &mut [u8]) -> Result<(), Error> {
        let room = self.ranks() as usize * size_of::<SubgroupContact>();
        assert!(shares.len() <= room, "no rank gives more than its contact");
        let memory = match &self.gathered {
            Some(memory) => memory.raw,
            None => {
                let context = &self.launcher.context;
                let pinned = context.enter().and_then(|_current| PinnedMemory::pin(context, room));
                self.gathered.insert(pinned.map_err(|error| self.core.fail(error))?).raw
            }
        };
        let whole = DeviceBuffers::InPlace(Region { address: memory as u64, bytes: shares.len() });
        // SAFETY: the memory holds the shares, and outlives every kernel. None uses it before `run` or after `synchronize`.
        unsafe {
            memory.cast::<u8>().copy_from_nonoverlapping(shares.as_ptr(), shares.len());
            self.run(Call::new(Collective::AllGather, DataType::U8), whole, self.launcher.own_stream.raw)?;
            self.synchronize()?;
            memory.cast::<u8>().copy_to_nonoverlapping(shares.as_mut_ptr(), shares.len());
        }
        Ok(())
    }
}
