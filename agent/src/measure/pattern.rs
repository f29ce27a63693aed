//! Test data whose right result is known exactly, in every type and in any order of reduction.

use ringtune_engine::{Call, Collective, DataType, ReduceOp, bf16, f16};

/// Data repeats after this many elements. It is prime, so no misplaced block or chunk lines up.
const PERIOD: usize = 1031;
/// No right value has this in every byte.
pub(super) const POISON: u8 = 0xa5;

/// One period of elements.
pub(super) struct TestData {
    bytes: Vec<u8>,
    element_bytes: usize,
}

/// A small whole number. With many ranks most give the operation's identity, so that results stay
/// within what `i8` and `bf16` hold exactly.
fn value(call: Call, rank: u32, ranks: u32, index: usize) -> f64 {
    let mut bits = (u64::from(rank) << 32 | index as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32;
    let is_among = |most: u32| (rank as usize + index).is_multiple_of(ranks.div_ceil(most) as usize);
    let value = match call.collective.reduces().then_some(call.op) {
        Some(ReduceOp::Sum | ReduceOp::Average) if is_among(16) => 1 + bits % 7,
        Some(ReduceOp::Sum | ReduceOp::Average) => 0,
        Some(ReduceOp::Product) if is_among(6) => 1 + bits % 2,
        Some(ReduceOp::Product) => 1,
        _ => 1 + bits % 120,
    };
    value as f64
}

impl TestData {
    fn new(datatype: DataType, value_at: impl Fn(usize) -> f64) -> Self {
        let mut bytes = Vec::with_capacity(PERIOD * datatype.bytes());
        for value in (0..PERIOD).map(value_at) {
            match datatype {
                DataType::F16 => bytes.extend(f16::from_f32(value as f32).to_le_bytes()),
                DataType::Bf16 => bytes.extend(bf16::from_f32(value as f32).to_le_bytes()),
                DataType::F32 => bytes.extend((value as f32).to_le_bytes()),
                DataType::F64 => bytes.extend(value.to_le_bytes()),
                integer => bytes.extend(&(value as u64).to_le_bytes()[..integer.bytes()]),
            }
        }
        Self { bytes, element_bytes: datatype.bytes() }
    }

    /// What `rank` gives.
    pub(super) fn of_rank(call: Call, rank: u32, ranks: u32) -> Self {
        Self::new(call.datatype, |index| value(call, rank, ranks, index))
    }

    /// The reduction of what all ranks give.
    pub(super) fn reduced(call: Call, ranks: u32) -> Self {
        Self::new(call.datatype, |index| {
            let values = (0..ranks).map(|rank| value(call, rank, ranks, index));
            match call.op {
                ReduceOp::Sum => values.sum(),
                ReduceOp::Product => values.product(),
                ReduceOp::Min => values.fold(f64::INFINITY, f64::min),
                ReduceOp::Max => values.fold(0.0, f64::max),
                ReduceOp::Average => values.sum::<f64>() / f64::from(ranks),
            }
        })
    }

    /// The period as seen from `offset` bytes into the endless pattern.
    pub(super) fn rotated(&self, offset: usize) -> Vec<u8> {
        let (head, tail) = self.bytes.split_at(offset % self.bytes.len());
        [tail, head].concat()
    }

    fn count_wrong(&self, buffer: &[u8], offset: usize) -> u64 {
        let period = self.rotated(offset);
        let wrong_parts = buffer.chunks(period.len()).filter(|part| **part != period[..part.len()]);
        let pairs = wrong_parts
            .flat_map(|part| part.chunks(self.element_bytes).zip(period.chunks(self.element_bytes)));
        pairs.filter(|(got, right)| got != right).count() as u64
    }
}

/// What one rank's output must hold.
pub(super) struct Expectation {
    /// For each equal part of the output, its pattern and where in that it starts.
    parts: Vec<(TestData, usize)>,
}

impl Expectation {
    /// For a call whose input on each rank is [`TestData::of_rank`], on a whole buffer of `bytes`.
    pub(super) fn new(call: Call, bytes: usize, rank: u32, ranks: u32) -> Self {
        let own_share = rank as usize * (bytes / ranks as usize);
        let of_rank = |rank| TestData::of_rank(call, rank, ranks);
        let parts = match call.collective {
            Collective::Barrier => vec![],
            Collective::Reduce if rank != call.root => vec![],
            Collective::AllReduce | Collective::Reduce => vec![(TestData::reduced(call, ranks), 0)],
            Collective::ReduceScatter => vec![(TestData::reduced(call, ranks), own_share)],
            Collective::AllGather => (0..ranks).map(|rank| (of_rank(rank), 0)).collect(),
            Collective::AllToAll => (0..ranks).map(|rank| (of_rank(rank), own_share)).collect(),
            Collective::Broadcast => vec![(of_rank(call.root), 0)],
            Collective::SendRecv => vec![(of_rank((rank + ranks - 1) % ranks), 0)],
        };
        Self { parts }
    }

    /// The wrong elements of `piece`, which lies at `place` in an output of `length` bytes, when every
    /// input was filled from `offset`.
    pub(super) fn count_wrong(&self, piece: &[u8], place: usize, length: usize, offset: usize) -> u64 {
        let part_bytes = length / self.parts.len().max(1);
        let wrong_in = |(index, (pattern, start)): (usize, &(TestData, usize))| {
            let begins = index * part_bytes;
            let (from, to) = (begins.max(place), (begins + part_bytes).min(place + piece.len()));
            if from < to {
                pattern.count_wrong(&piece[from - place..to - place], start + offset + from - begins)
            } else {
                0
            }
        };
        self.parts.iter().enumerate().map(wrong_in).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_wrong_element_counts_once_and_stale_or_poisoned_data_is_wrong() {
        for &datatype in DataType::ALL {
            let (call, size) = (Call::new(Collective::AllReduce, datatype), datatype.bytes());
            let length = 3000 * size;
            let expectation = Expectation::new(call, length, 0, 4);
            let count_wrong = |output: &[u8], offset| expectation.count_wrong(output, 0, length, offset);
            assert_eq!(count_wrong(&vec![POISON; length], 0), 3000);
            let mut output = TestData::reduced(call, 4).rotated(size).repeat(3)[..length].to_vec();
            assert_eq!(count_wrong(&output, size), 0);
            assert!(count_wrong(&output, 2 * size) > 2000);
            output[0] ^= 1;
            output[length - 1] ^= 0x80;
            assert_eq!(count_wrong(&output, size), 2);
        }
    }

    #[test]
    fn an_output_can_be_judged_in_pieces_that_cut_across_the_ranks_shares() {
        let call = Call::new(Collective::AllGather, DataType::U8);
        let share = |rank| TestData::of_rank(call, rank, 3).rotated(5).repeat(2)[..1500].to_vec();
        let mut output = [0, 1, 2].map(share).concat();
        output[2999] = POISON;
        let expectation = Expectation::new(call, 4500, 1, 3);
        let pieces = output.chunks(1000).zip((0..).step_by(1000));
        let wrong: Vec<_> =
            pieces.map(|(piece, place)| expectation.count_wrong(piece, place, 4500, 5)).collect();
        assert_eq!(wrong, [0, 0, 1, 0, 0]);
    }

    #[test]
    fn results_stay_exact_and_every_rank_matters_in_large_jobs() {
        for ranks in [1, 2, 16, 17, 100, 1024] {
            for op in [ReduceOp::Sum, ReduceOp::Product] {
                let call = Call::new(Collective::AllReduce, DataType::U32).op(op);
                let results = TestData::reduced(call, ranks).bytes;
                assert!(
                    results.as_chunks().0.iter().all(|bytes| (1..=127).contains(&u32::from_le_bytes(*bytes)))
                );
            }
            let call = Call::new(Collective::AllReduce, DataType::U8);
            assert!(
                (0..ranks)
                    .all(|rank| TestData::of_rank(call, rank, ranks).bytes.iter().any(|byte| *byte > 0))
            );
        }
    }
}
