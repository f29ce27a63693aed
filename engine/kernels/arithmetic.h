// What each operation does to each type. As on the CPU, the result does not depend on which operand
// comes first, f16 and bf16 are computed in f32, and a NaN always propagates.
#pragma once
#include "platform.h"

// As an operation, AVERAGE is the division that ends an average of floats.
template <typename Float, typename Bits> DEVICE Float apply_to_floats(u32 op, Float left, Float right, u32 ranks, Bits nan) {
  Float result;
  if (op == SUM) result = left + right;
  else if (op == PRODUCT) result = left * right;
  else if (op == AVERAGE) result = left / (Float)ranks;
  else if (left != left || right != right) result = float_from(nan);
  // Zeros of both signs are equal, and joining their bits picks one.
  else if (left == right) result = float_from(op == MIN ? bits_of(left) | bits_of(right) : bits_of(left) & bits_of(right));
  else result = (left < right) == (op == MIN) ? left : right;
  return result != result ? float_from(nan) : result;
}

DEVICE float apply_to_f32(u32 op, float left, float right, u32 ranks) {
  return apply_to_floats(op, left, right, ranks, 0x7fc00000u);
}

// Rounds to nearest, ties to even. The only NaN that arrives has no low bits to carry.
DEVICE u32 narrow_brain(float value) { return (bits_of(value) + 0x7fff + (bits_of(value) >> 16 & 1)) >> 16; }

// One element, in the low bits.
DEVICE u64 apply_to_element(u32 datatype, u32 op, u64 left, u64 right, u32 ranks, u32 width) {
  if (datatype == F64) return bits_of(apply_to_floats(op, float_from(left), float_from(right), ranks, 0x7ff8000000000000ull));
  if (datatype <= F32) {
    auto widen = [=](u64 bits) { return datatype == F16 ? widen_half((u16)bits) : float_from((u32)bits << (32 - width)); };
    float result = apply_to_f32(op == ADD_AND_AVERAGE ? SUM : op, widen(left), widen(right), ranks);
    if (op == ADD_AND_AVERAGE) result = apply_to_f32(AVERAGE, result, result, ranks);
    return datatype == F16 ? narrow_half(result) : datatype == BF16 ? narrow_brain(result) : bits_of(result);
  }
  if (op == SUM) return left + right;
  if (op == PRODUCT) return left * right;
  u64 sign = datatype == I8 || datatype == I32 || datatype == I64 ? 1ull << (width - 1) : 0;
  return ((left ^ sign) < (right ^ sign)) == (op == MIN) ? left : right;
}

// Any type and operation. It is a call and a loop, to keep the kernels small.
DEVICE_CALL u64 apply_to_word(u32 datatype, u32 op, u64 left, u64 right, u32 ranks) {
  u32 width = datatype <= BF16 ? 16 : datatype == I8 || datatype == U8 ? 8 : datatype == F64 || datatype >= I64 ? 64 : 32;
  u64 mask = ~0ull >> (64 - width), result = 0;
  NO_UNROLL for (u32 shift = 0; shift < 64; shift += width)
    result |= (apply_to_element(datatype, op, left >> shift & mask, right >> shift & mask, ranks, width) & mask) << shift;
  return result;
}

DEVICE Vector apply(u32 datatype, u32 op, Vector left, Vector right, u32 ranks) {
  return {apply_to_word(datatype, op, left.low, right.low, ranks), apply_to_word(datatype, op, left.high, right.high, ranks)};
}

// The sums that training spends its time in, without calls.
template <u32 DATATYPE> DEVICE u64 add_words(u64 left, u64 right) {
  constexpr u32 width = DATATYPE == F32 ? 32 : 16;
  constexpr u64 mask = (1ull << width) - 1;
  u64 result = 0;
  UNROLL for (u32 shift = 0; shift < 64; shift += width)
    result |= apply_to_element(DATATYPE, SUM, left >> shift & mask, right >> shift & mask, 0, width) << shift;
  return result;
}

template <u32 DATATYPE> DEVICE Vector add(Vector left, Vector right) {
  return {add_words<DATATYPE>(left.low, right.low), add_words<DATATYPE>(left.high, right.high)};
}
