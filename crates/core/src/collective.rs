//! What a call does: the collective, its element type and its reduction.

named_enum! {
    /// A communication pattern.
    pub enum Collective as "collective" {
        /// Every rank gets the reduction of all ranks' buffers.
        AllReduce,
        /// Rank `r` gets share `r` of the reduction.
        ReduceScatter,
        /// Every rank gets all ranks' shares, in rank order.
        AllGather,
        /// Every rank gets the root's buffer.
        Broadcast | "bcast",
        /// The root gets the reduction.
        Reduce,
        /// Rank `r` gets share `r` of every rank's buffer.
        AllToAll,
        /// No rank leaves before all have entered.
        Barrier,
        /// One rank's buffer goes to one other rank.
        SendRecv,
    }
}

impl Collective {
    /// Whether it combines elements with a [`ReduceOp`].
    pub const fn reduces(self) -> bool {
        matches!(self, Self::AllReduce | Self::ReduceScatter | Self::Reduce)
    }

    /// Whether it has a root rank.
    pub const fn has_root(self) -> bool {
        matches!(self, Self::Broadcast | Self::Reduce)
    }

    /// Whether the whole buffer is made of one equal share per rank.
    pub const fn has_shares(self) -> bool {
        matches!(self, Self::ReduceScatter | Self::AllGather | Self::AllToAll)
    }

    /// The size of the whole buffer when `bytes` are asked for. As in nccl-tests, each rank's
    /// share is rounded down to 16 bytes, and any other buffer to whole elements.
    #[doc(hidden)]
    pub const fn whole_bytes(self, bytes: u64, ranks: u32, datatype: DataType) -> u64 {
        if matches!(self, Self::Barrier) { 0 } else { bytes - bytes % self.unit_bytes(ranks, datatype) }
    }

    /// What [`Collective::whole_bytes`] rounds to.
    #[doc(hidden)]
    pub const fn unit_bytes(self, ranks: u32, datatype: DataType) -> u64 {
        if self.has_shares() { 16 * ranks as u64 } else { datatype.bytes() as u64 }
    }

    /// Bus bandwidth divided by algorithm bandwidth, as nccl-tests defines them.
    pub fn bus_factor(self, ranks: u32) -> f64 {
        let others = f64::from(ranks - 1) / f64::from(ranks);
        match self {
            Self::AllReduce => 2.0 * others,
            _ if self.has_shares() => others,
            _ => 1.0,
        }
    }
}

named_enum! {
    /// An element type. nccl-tests' names, such as `half` and `float`, are read too.
    #[derive(Default)]
    pub enum DataType as "datatype" {
        /// IEEE 754 half precision.
        F16 | "half" | "float16" | "fp16",
        /// The upper half of an `f32`.
        Bf16 | "bfloat16",
        /// IEEE 754 single precision.
        #[default]
        F32 | "float" | "float32" | "fp32",
        /// IEEE 754 double precision.
        F64 | "double" | "float64" | "fp64",
        /// Signed, 8 bits.
        I8 | "int8",
        /// Unsigned, 8 bits.
        U8 | "uint8",
        /// Signed, 32 bits.
        I32 | "int32",
        /// Unsigned, 32 bits.
        U32 | "uint32",
        /// Signed, 64 bits.
        I64 | "int64",
        /// Unsigned, 64 bits.
        U64 | "uint64",
    }
}

impl DataType {
    /// The size of one element.
    pub const fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }
}

named_enum! {
    /// How elements are combined. Integers wrap on overflow, and a NaN always propagates.
    #[derive(Default)]
    pub enum ReduceOp as "operation" {
        /// Addition.
        #[default]
        Sum,
        /// Multiplication.
        Product | "prod",
        /// The least value.
        Min,
        /// The greatest value.
        Max,
        /// The sum in the element type, divided by the number of ranks. Integers round to zero.
        Average | "avg",
    }
}
