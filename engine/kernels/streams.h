// Moving one piece of a step: read, reduce, then store and send, in one pass of 16 bytes for each thread.
#pragma once
#include "arithmetic.h"
#include "queues.h"

// Each thread has this many loads of each stream in flight.
constexpr u32 BATCH = 4;

// Null where the step has none. With the LL protocol, a queue's end points to lines.
struct Streams {
  const u8 *source, *operand;
  u8 *store, *send;
  u32 bytes;
  bool divides;
};

// The caller's buffers can start and end anywhere.
DEVICE_CALL u64 load_bytes(const u8 *place, u32 count) {
  u64 word = 0;
  NO_UNROLL for (u32 index = 0; index < count && index < 8; index++) word |= (u64)load(place + index) << 8 * index;
  return word;
}

DEVICE_CALL void store_bytes(u8 *place, u64 word, u32 count) {
  NO_UNROLL for (u32 index = 0; index < count && index < 8; index++) place[index] = (u8)(word >> 8 * index);
}

DEVICE Vector load_up_to(const u8 *place, u32 count) {
  if (count >= 16 && (u64)place % 16 == 0) return load((const Vector *)place);
  return {load_bytes(place, count), count > 8 ? load_bytes(place + 8, count - 8) : 0};
}

DEVICE void store_up_to(u8 *place, Vector value, u32 count) {
  if (count >= 16 && (u64)place % 16 == 0) return store((Vector *)place, value);
  store_bytes(place, value.low, count);
  if (count > 8) store_bytes(place + 8, value.high, count - 8);
}

// Moves all whole batches, and returns their bytes.
template <bool REDUCES, typename Reduce> DEVICE u32 move_batches(const Streams &streams, Reduce reduce) {
  u32 stride = thread_count(), vectors = streams.bytes / 16 / (BATCH * stride) * (BATCH * stride);
  NO_UNROLL for (u32 first = thread_index(); first < vectors; first += BATCH * stride) {
    Vector left[BATCH], right[BATCH];
    UNROLL for (u32 index = 0; index < BATCH; index++) {
      left[index] = load((const Vector *)streams.source + first + index * stride);
      if (REDUCES) right[index] = load((const Vector *)streams.operand + first + index * stride);
    }
    UNROLL for (u32 index = 0; index < BATCH; index++) {
      Vector result = REDUCES ? reduce(left[index], right[index]) : left[index];
      if (streams.send) store((Vector *)streams.send + first + index * stride, result);
      if (streams.store) store((Vector *)streams.store + first + index * stride, result);
    }
  }
  return 16 * vectors;
}

DEVICE u32 move_quickly(const Launch &launch, const Streams &streams) {
  if (((u64)streams.source | (u64)streams.operand | (u64)streams.store) % 16 || streams.divides) return 0;
  if (!streams.operand) return move_batches<false>(streams, [](Vector left, Vector) { return left; });
  if (launch.op != SUM && launch.op != AVERAGE) return 0;
  if (launch.datatype == F32) return move_batches<true>(streams, [](Vector left, Vector right) { return add<F32>(left, right); });
  if (launch.datatype == BF16) return move_batches<true>(streams, [](Vector left, Vector right) { return add<BF16>(left, right); });
  if (launch.datatype == F16) return move_batches<true>(streams, [](Vector left, Vector right) { return add<F16>(left, right); });
  return 0;
}

DEVICE Vector compute(const Launch &launch, const Streams &streams, Vector value, u32 offset) {
  if (streams.operand) {
    Vector operand = load_up_to(streams.operand + offset, streams.bytes - offset);
    // The last sum of 16-bit floats is divided before it is rounded.
    if (streams.divides && launch.datatype <= BF16) return apply(launch.datatype, ADD_AND_AVERAGE, value, operand, launch.ranks);
    u32 op = launch.op == AVERAGE ? SUM : launch.op;
    if (op == SUM && launch.datatype == F32) value = add<F32>(value, operand);
    else if (op == SUM && launch.datatype == BF16) value = add<BF16>(value, operand);
    else if (op == SUM && launch.datatype == F16) value = add<F16>(value, operand);
    else value = apply(launch.datatype, op, value, operand, launch.ranks);
  }
  return streams.divides ? apply(launch.datatype, AVERAGE, value, value, launch.ranks) : value;
}

// The Simple protocol. A piece is padded to 16 bytes in a queue.
DEVICE void move_bulk(const Launch &launch, const Streams &streams) {
  u32 start = move_quickly(launch, streams);
  NO_UNROLL for (u32 offset = start + 16 * thread_index(); offset < streams.bytes; offset += 16 * thread_count()) {
    Vector value = compute(launch, streams, load_up_to(streams.source + offset, streams.bytes - offset), offset);
    if (streams.send) store((Vector *)(streams.send + offset), value);
    if (streams.store) store_up_to(streams.store + offset, value, streams.bytes - offset);
  }
}

// The LL protocol. Each thread waits for its own lines, if they come from a peer.
DEVICE bool move_lines(const Launch &launch, const Work &work, const Streams &streams, u32 from, u32 flag_in, u32 flag_out) {
  NO_UNROLL for (u32 offset = 16 * thread_index(); offset < streams.bytes; offset += 16 * thread_count()) {
    Vector value;
    if (from == NOBODY) {
      value = load_up_to(streams.source + offset, streams.bytes - offset);
    } else {
      const Vector *lines = (const Vector *)(streams.source + 2 * offset);
      auto has_arrived = [&] { return read_line(lines, flag_in, value.low) & read_line(lines + 1, flag_in, value.high); };
      if (!wait_until(launch, work, from, has_arrived)) return false;
    }
    value = compute(launch, streams, value, offset);
    if (streams.send) {
      write_line((Vector *)(streams.send + 2 * offset), value.low, flag_out);
      write_line((Vector *)(streams.send + 2 * offset) + 1, value.high, flag_out);
    }
    if (streams.store) store_up_to(streams.store + offset, value, streams.bytes - offset);
  }
  return true;
}
