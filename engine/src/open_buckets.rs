//! Decides which tensors share a bucket, wherever they are.

use std::collections::BTreeMap;

use ringtune_core::DataType;

/// The buckets of one step that are not full yet, one for each type. A `B` is a bucket's memory and tensors.
///
/// Its choices depend only on the types and lengths that are pushed, so all ranks make the same calls.
pub(crate) struct OpenBuckets<B> {
    bucket_bytes: usize,
    /// Each with the bytes that it holds.
    open: BTreeMap<DataType, (B, usize)>,
}

impl<B> OpenBuckets<B> {
    pub(crate) fn new(bucket_bytes: usize) -> Self {
        Self { bucket_bytes, open: BTreeMap::new() }
    }

    /// Whether a tensor would fill a bucket alone. It is then reduced where it lies, and not added.
    pub(crate) fn is_large(&self, bytes: usize) -> bool {
        bytes >= self.bucket_bytes
    }

    /// Makes room for a tensor of `bytes`. Returns its bucket, from `create` if there is none, and its offset there.
    pub(crate) fn add(
        &mut self,
        datatype: DataType,
        bytes: usize,
        create: impl FnOnce() -> B,
    ) -> (&mut B, usize) {
        let (bucket, filled) = self.open.entry(datatype).or_insert_with(|| (create(), 0));
        *filled += bytes;
        (bucket, *filled - bytes)
    }

    /// The bucket of `datatype` if it is full, which is with less than twice the size that was asked for.
    pub(crate) fn take_full(&mut self, datatype: DataType) -> Option<B> {
        let is_full = self.open.get(&datatype)?.1 >= self.bucket_bytes;
        is_full.then(|| self.open.remove(&datatype)).flatten().map(|(bucket, _)| bucket)
    }

    /// The next bucket, full or not.
    pub(crate) fn take_next(&mut self) -> Option<(DataType, B)> {
        self.open.pop_first().map(|(datatype, (bucket, _))| (datatype, bucket))
    }
}
