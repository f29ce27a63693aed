//! What each operation does to each type. All of it is inlined into each target's loops.

use std::marker::PhantomData;

use bytemuck::cast;
use half::f16;

/// The elements in one block. Even 8-bit elements fill a vector register at this count.
pub(super) const BLOCK_ELEMENTS: usize = 32;

/// A type that the processor computes in.
pub(super) trait Number: Copy {
    fn sum(self, other: Self) -> Self;
    fn product(self, other: Self) -> Self;
    fn least(self, other: Self) -> Self;
    fn greatest(self, other: Self) -> Self;
    fn divide(self, _ranks: u32) -> Self {
        unreachable!("integers are averaged through a wider sum")
    }
    /// Which NaN an instruction returns depends on operand order, so all become one.
    fn canonical(self) -> Self;
}

macro_rules! integers {
    ($($integer:ty),+) => {$(
        impl Number for $integer {
            #[inline(always)]
            fn sum(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            #[inline(always)]
            fn product(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                self.min(other)
            }
            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                self.max(other)
            }
            #[inline(always)]
            fn canonical(self) -> Self {
                self
            }
        }
    )+};
}

integers!(i8, u8, i32, u32, i64, u64);

macro_rules! floats {
    ($($float:ty),+) => {$(
        impl Number for $float {
            #[inline(always)]
            fn sum(self, other: Self) -> Self {
                self + other
            }
            #[inline(always)]
            fn product(self, other: Self) -> Self {
                self * other
            }
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                // The two picks differ only for a NaN or for zeros of both signs. Joining their
                // bits then keeps the NaN, or the negative zero.
                let one = if self < other { self } else { other };
                let another = if other < self { other } else { self };
                Self::from_bits(one.to_bits() | another.to_bits())
            }
            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                -(-self).least(-other)
            }
            #[inline(always)]
            fn divide(self, ranks: u32) -> Self {
                self / ranks as Self
            }
            #[inline(always)]
            fn canonical(self) -> Self {
                // The test is on floats but the choice is on bits, which the compiler must keep.
                Self::from_bits(if self.is_nan() { Self::NAN.to_bits() } else { self.to_bits() })
            }
        }
    )+};
}

floats!(f32, f64);

pub(super) trait ElementOp {
    fn apply<N: Number>(left: N, right: N, ranks: u32) -> N;
}

macro_rules! operations {
    ($($name:ident => $method:ident),+) => {$(
        pub(super) struct $name;

        impl ElementOp for $name {
            #[inline(always)]
            fn apply<N: Number>(left: N, right: N, _ranks: u32) -> N {
                left.$method(right).canonical()
            }
        }
    )+};
}

operations!(Sum => sum, Product => product, Min => least, Max => greatest);

pub(super) struct Divide;

impl ElementOp for Divide {
    #[inline(always)]
    fn apply<N: Number>(left: N, _right: N, ranks: u32) -> N {
        left.divide(ranks).canonical()
    }
}

pub(super) struct SumAndDivide;

impl ElementOp for SumAndDivide {
    #[inline(always)]
    fn apply<N: Number>(left: N, right: N, ranks: u32) -> N {
        left.sum(right).divide(ranks).canonical()
    }
}

/// How elements are stored, and converted to compute with.
pub(super) trait ElementFormat {
    type Stored: Copy;
    type Wide: Number;

    fn widen(stored: Self::Stored) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self::Stored;

    #[inline(always)]
    fn combine<O: ElementOp>(left: Self::Stored, right: Self::Stored, ranks: u32) -> Self::Stored {
        Self::narrow(O::apply(Self::widen(left), Self::widen(right), ranks))
    }

    /// # Safety
    /// The processor must have the instructions of the target that this format was chosen for.
    #[inline(always)]
    unsafe fn combine_block<O: ElementOp>(
        mut left: [Self::Stored; BLOCK_ELEMENTS],
        right: [Self::Stored; BLOCK_ELEMENTS],
        ranks: u32,
    ) -> [Self::Stored; BLOCK_ELEMENTS] {
        for (left, right) in left.iter_mut().zip(&right) {
            *left = Self::combine::<O>(*left, *right, ranks);
        }
        left
    }
}

pub(super) struct Native<N>(PhantomData<N>);

impl<N: Number> ElementFormat for Native<N> {
    type Stored = N;
    type Wide = N;

    #[inline(always)]
    fn widen(stored: N) -> N {
        stored
    }

    #[inline(always)]
    fn narrow(wide: N) -> N {
        wide
    }
}

/// `bf16`, by shifts without branches, which vectorise.
pub(super) struct Bfloat16;

impl Bfloat16 {
    /// Rounds into the high half: to nearest, ties to even. The only NaN that arrives has no low
    /// bits to carry.
    #[inline(always)]
    fn round(wide: f32) -> u32 {
        let bits = wide.to_bits();
        bits.wrapping_add(0x7fff + ((bits >> 16) & 1))
    }
}

impl ElementFormat for Bfloat16 {
    type Stored = u16;
    type Wide = f32;

    #[inline(always)]
    fn widen(stored: u16) -> f32 {
        f32::from_bits(u32::from(stored) << 16)
    }

    #[inline(always)]
    fn narrow(wide: f32) -> u16 {
        (Self::round(wide) >> 16) as u16
    }

    /// Each word holds two elements. Working on its halves where they lie saves all shuffles.
    #[inline(always)]
    unsafe fn combine_block<O: ElementOp>(
        left: [u16; BLOCK_ELEMENTS],
        right: [u16; BLOCK_ELEMENTS],
        ranks: u32,
    ) -> [u16; BLOCK_ELEMENTS] {
        const HIGH: u32 = 0xffff_0000;
        let [mut left, right] = [left, right].map(cast::<_, [u32; BLOCK_ELEMENTS / 2]>);
        for (left, right) in left.iter_mut().zip(&right) {
            let combine =
                |left, right| Self::round(O::apply(f32::from_bits(left), f32::from_bits(right), ranks));
            *left = combine(*left << 16, *right << 16) >> 16 | combine(*left & HIGH, *right & HIGH) & HIGH;
        }
        cast(left)
    }
}

/// Converts sixteen half-precision elements at once.
pub(super) trait Convert {
    /// # Safety
    /// The processor must have the implementation's instructions.
    unsafe fn widen(halves: [u16; 16]) -> [f32; 16];

    /// # Safety
    /// As for `widen`.
    unsafe fn narrow(floats: [f32; 16]) -> [u16; 16];
}

pub(super) struct Software;

impl Convert for Software {
    unsafe fn widen(halves: [u16; 16]) -> [f32; 16] {
        halves.map(Float16::<Self>::widen)
    }

    unsafe fn narrow(floats: [f32; 16]) -> [u16; 16] {
        floats.map(Float16::<Self>::narrow)
    }
}

/// `f16`.
pub(super) struct Float16<C>(PhantomData<C>);

impl<C: Convert> ElementFormat for Float16<C> {
    type Stored = u16;
    type Wide = f32;

    #[inline(always)]
    fn widen(stored: u16) -> f32 {
        f16::from_bits(stored).to_f32_const()
    }

    #[inline(always)]
    fn narrow(wide: f32) -> u16 {
        f16::from_f32_const(wide).to_bits()
    }

    #[inline(always)]
    unsafe fn combine_block<O: ElementOp>(
        mut left: [u16; BLOCK_ELEMENTS],
        right: [u16; BLOCK_ELEMENTS],
        ranks: u32,
    ) -> [u16; BLOCK_ELEMENTS] {
        for (left, right) in left.as_chunks_mut().0.iter_mut().zip(right.as_chunks().0) {
            // SAFETY: the caller vouches for the instructions.
            let (mut floats, others) = unsafe { (C::widen(*left), C::widen(*right)) };
            for (float, other) in floats.iter_mut().zip(&others) {
                *float = O::apply(*float, *other, ranks);
            }
            // SAFETY: as above.
            *left = unsafe { C::narrow(floats) };
        }
        left
    }
}
