//! The four bytes that come with every write.

/// What a write means. Numbers of messages are given by their lowest byte.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Signal {
    /// One of a message's `parts` has arrived: at its destination if it `is_direct`, and otherwise in its slot.
    Data {
        number: u8,
        released: u8,
        parts: u8,
        is_direct: bool,
    },
    /// The peer has written a notice that starts with this message.
    Notice {
        number: u8,
        released: u8,
    },
    Credit {
        released: u8,
    },
    /// The peer has made one more queue pair, or has connected it. A pair's number has 24 bits.
    Pair {
        index: u8,
        number: u32,
        is_connected: bool,
    },
}

const NOTICE: u8 = 2;
const CREDIT: u8 = 3;
const FIRST_PAIR: u8 = 4;

impl Signal {
    #[inline]
    pub(super) fn encode(self) -> [u8; 4] {
        match self {
            Self::Data { number, released, parts, is_direct } => [is_direct.into(), number, released, parts],
            Self::Notice { number, released } => [NOTICE, number, released, 0],
            Self::Credit { released } => [CREDIT, 0, released, 0],
            Self::Pair { index, number, is_connected } => {
                (number << 8 | u32::from(FIRST_PAIR + 2 * index + u8::from(is_connected))).to_le_bytes()
            }
        }
    }

    #[inline]
    pub(super) fn decode(bytes @ [kind, number, released, parts]: [u8; 4]) -> Self {
        match kind {
            ..NOTICE => Self::Data { number, released, parts, is_direct: kind == 1 },
            NOTICE => Self::Notice { number, released },
            CREDIT => Self::Credit { released },
            FIRST_PAIR.. => Self::Pair {
                index: (kind - FIRST_PAIR) / 2,
                number: u32::from_le_bytes(bytes) >> 8,
                is_connected: kind % 2 == 1,
            },
        }
    }
}

/// The first number from `known` on whose lowest byte is `low`.
#[inline]
pub(super) fn widen(low: u8, known: u64) -> u64 {
    known + u64::from(low.wrapping_sub(known as u8))
}
