//! The header of every message, which turns a disagreement between ranks into an error.

use ringtune_core::{Algorithm, Collective, DataType, Protocol, ReduceOp, Setting, Size, Switches};
use ringtune_schedule::is_one_way;

use crate::Call;
use crate::global_ranks::GlobalRanks;

/// All that sender and receiver must agree on. The receiver compares it whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct MessageHeader {
    /// The whole buffer.
    bytes: u64,
    /// A byte each for collective, operation, type, algorithm and channels, and three for the chunk.
    /// The top two bits of the algorithm stand for the LL protocol and the node order.
    shape: [u8; 8],
    root: u16,
    /// The call's number, which wraps. A stray message is met long before the number returns.
    call: u16,
    /// This message's payload.
    pub(crate) length: u32,
}

impl MessageHeader {
    pub(crate) const BYTES: usize = size_of::<Self>();

    #[inline]
    pub(crate) fn new(number: u64, call: Call, bytes: usize, setting: Setting) -> Self {
        let [a, b, c, ..] = setting.chunk_bytes.map_or(0, |chunk| chunk.0).to_le_bytes();
        let Call { collective, datatype, op, root } = call;
        let algorithm = setting.algorithm as u8
            | u8::from(setting.protocol == Protocol::LL) << 7
            | u8::from(setting.settings.node_order) << 6;
        let channels = setting.channels as u8;
        let shape = [collective as u8, op as u8, datatype as u8, algorithm, channels, a, b, c];
        Self { bytes: bytes as u64, shape, root: root as u16, call: number as u16, length: 0 }
    }

    #[inline]
    pub(crate) fn with_number(self, number: u64) -> Self {
        Self { call: number as u16, ..self }
    }

    #[inline]
    pub(crate) fn with_length(self, length: usize) -> Self {
        Self { length: length as u32, ..self }
    }

    #[inline]
    pub(crate) fn is_one_way(&self) -> bool {
        Collective::ALL.get(usize::from(self.shape[0])).is_some_and(|collective| is_one_way(*collective))
    }

    /// The call in words, for an error.
    pub(crate) fn describe(&self, global: &GlobalRanks) -> String {
        self.try_describe(global).unwrap_or("an unreadable message".into())
    }

    fn try_describe(&self, global: &GlobalRanks) -> Option<String> {
        let [collective, op, datatype, algorithm, channels, a, b, c] = self.shape;
        let collective = Collective::ALL.get(usize::from(collective))?;
        let datatype = DataType::ALL.get(usize::from(datatype))?;
        let mut text = collective.to_string();
        if collective.reduces() {
            text += &format!(" {}", ReduceOp::ALL.get(usize::from(op))?);
        }
        if *collective != Collective::Barrier {
            text += &format!(" of {} x {datatype}", self.bytes / datatype.bytes() as u64);
        }
        if collective.has_root() {
            text += &format!(" with root {}", global.of(self.root.into()));
        }
        if *collective != Collective::SendRecv {
            text = format!("call {}, {text}", self.call);
        }
        let setting = Setting {
            algorithm: *Algorithm::ALL.get(usize::from(algorithm & 0x3f))?,
            channels: channels.into(),
            protocol: if algorithm >> 7 == 1 { Protocol::LL } else { Protocol::Simple },
            chunk_bytes: Some(Size(u32::from_le_bytes([a, b, c, 0]).into())),
            settings: Switches { node_order: algorithm & 0x40 != 0, ..Switches::NONE },
        };
        Some(format!("{text} ({setting})"))
    }
}
