// The launches before and after the sum of an integer average. engine/src/average.rs explains the method.
// In both, `work.bytes` counts elements, and the caller's buffer need not be aligned.
#pragma once
#include "platform.h"

DEVICE void widen_integer(const u8 *element, i64 *words, u32 bytes, bool is_signed) {
  u64 value = 0;
  NO_UNROLL for (u32 byte = 0; byte < bytes; byte++) value |= (u64)element[byte] << 8 * byte;
  u32 spare_bits = 64 - 8 * bytes;
  if (bytes < 8) {
    words[0] = is_signed ? (i64)(value << spare_bits) >> spare_bits : (i64)value;
  } else {
    words[0] = (u32)value;
    words[1] = is_signed ? (i64)value >> 32 : (i64)(value >> 32);
  }
}

// Divides `high` * 2^32 + `low`, rounding towards zero. `low` is not negative.
DEVICE u64 divide_halves(i64 high, i64 low, u32 ranks) {
  high += low >> 32;
  low &= 0xffffffff;
  bool is_negative = high < 0;
  if (is_negative) {
    high = -high - (low != 0);
    low = -low & 0xffffffff;
  }
  u64 quotient = ((u64)high / ranks << 32) + (((u64)high % ranks << 32) + low) / ranks;
  return is_negative ? 0 - quotient : quotient;
}

DEVICE void narrow_integer(const i64 *sum, u8 *element, u32 bytes, u32 ranks) {
  u64 average = bytes < 8 ? (u64)(sum[0] / (i64)ranks) : divide_halves(sum[1], sum[0], ranks);
  NO_UNROLL for (u32 byte = 0; byte < bytes; byte++) element[byte] = (u8)(average >> 8 * byte);
}

DEVICE void convert_integers(const Launch &launch) {
  const Work &work = launch.work[0];
  u32 datatype = launch.datatype, bytes = datatype <= U8 ? 1 : datatype <= U32 ? 4 : 8, words = bytes < 8 ? 1 : 2;
  bool is_signed = datatype == I8 || datatype == I32 || datatype == I64;
  u64 first = (u64)block_index() * thread_count() + thread_index(), stride = (u64)work.channels * thread_count();
  NO_UNROLL for (u64 index = first; index < work.bytes; index += stride) {
    if (launch.phase == WIDEN) widen_integer(work.input + index * bytes, (i64 *)work.output + index * words, bytes, is_signed);
    else narrow_integer((const i64 *)work.input + index * words, work.output + index * bytes, bytes, launch.ranks);
  }
}
