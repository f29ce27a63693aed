// Queues between two ranks, and waiting on them. A rank only polls its own memory, and only writes its peer's.
//
// A *line* is 16 bytes that carry 8 of data, with the message's flag beside each 4. It is whole when both
// flags match, so it needs no fence. Headers are always lines. So is the data of the LL protocol.
#pragma once
#include "platform.h"

constexpr u32 SPINS_PER_LOOK = 2048;
constexpr u64 MAX_HOLD_NANOS = 30000000000ull;

// Ends this launch and all later ones. The first cause is the one that the host is told.
DEVICE_CALL void give_up(const Launch &launch, u32 ending, u32 peer, const u64 *ours, u64 theirs0, u64 theirs1, u64 theirs2) {
  Status *status = launch.status;
  // Another kernel may end as soon as it sees the flag on the GPU, and the host must know by then.
  store(&status->has_stopped, 1);
  fence();
  if (exchange(launch.has_failed, 1)) return;
  status->peer = peer;
  status->theirs[0] = theirs0, status->theirs[1] = theirs1, status->theirs[2] = theirs2;
  status->ours[0] = ours[0], status->ours[1] = ours[1], status->ours[2] = ours[2];
  fence();
  store(&status->ending, ending);
}

// Holds the stream of a failed kernel until the host knows the cause, and has had the chance to stop what would come next.
DEVICE_CALL void await_host(const Launch &launch) {
  u64 since = clock_nanos();
  NO_UNROLL while (!load(&launch.status->may_end) && clock_nanos() - since < MAX_HOLD_NANOS) relax();
}

// Returns when the wait began, or 0 if it must end. The host's memory is far, so this runs seldom.
DEVICE_CALL u64 look_around(const Launch &launch, const Work &work, u32 peer, u64 since) {
  u64 now = clock_nanos() | 1;
  if (!since) since = now;
  if (load(launch.has_failed)) return 0;
  u32 ending = load(&launch.status->abort) ? ABORTED : now > since && now - since > launch.timeout_nanos ? TIMED_OUT : RUNNING;
  if (ending != RUNNING) return give_up(launch, ending, peer, work.stamp, 0, 0, 0), 0;
  store(&launch.status->awaited, peer);
  return since;
}

// The only loop that waits. It is false after an abort, a failure elsewhere, or the deadline.
template <typename Test> DEVICE bool wait_until(const Launch &launch, const Work &work, u32 peer, Test has_happened) {
  u64 since = 0;
  NO_UNROLL for (u32 spins = 1; !has_happened(); spins++) {
    relax();
    if (spins % SPINS_PER_LOOK == 0 && !(since = look_around(launch, work, peer, since))) return false;
  }
  if (since) store(&launch.status->awaited, NOBODY);
  return true;
}

// One direction of a link, at the message numbered `number` from 0.
struct Queue {
  u8 *flags, *slots;
  u32 number, slot_bytes;

  DEVICE u32 flag() const { return (number + 1) & COUNTER_MASK; }
  DEVICE Vector *header() const { return (Vector *)(flags + (1 + number % QUEUE_DEPTH) * HEADER_BYTES); }
  DEVICE Vector *lines() const { return (Vector *)(flags + LINES_OFFSET + number % QUEUE_DEPTH * LINE_SLOT_BYTES); }
  DEVICE u8 *slot() const { return slots + number % QUEUE_DEPTH * slot_bytes; }
};

DEVICE void write_line(Vector *line, u64 data, u32 flag) {
  store(line, Vector{(u32)data | (u64)flag << 32, data >> 32 | (u64)flag << 32});
}

DEVICE bool read_line(const Vector *line, u32 flag, u64 &data) {
  Vector found = load(line);
  data = (u32)found.low | found.high << 32;
  return (found.low >> 32 == flag) & (found.high >> 32 == flag);
}

DEVICE void write_header(const Queue &queue, const Work &work, u32 length) {
  write_line(queue.header(), work.stamp[0], queue.flag());
  write_line(queue.header() + 1, work.stamp[1], queue.flag());
  write_line(queue.header() + 2, work.stamp[2] | (u64)length << 32, queue.flag());
}

// A message from another call is never used, not even to pass it on.
DEVICE bool await_header(const Launch &launch, const Work &work, u32 peer, const Queue &queue, u32 length) {
  u64 first, second, third;
  const Vector *header = queue.header();
  u32 flag = queue.flag();
  auto has_arrived = [&] {
    return read_line(header, flag, first) & read_line(header + 1, flag, second) & read_line(header + 2, flag, third);
  };
  if (!wait_until(launch, work, peer, has_arrived)) return false;
  if (first == work.stamp[0] && second == work.stamp[1] && third == (work.stamp[2] | (u64)length << 32)) return true;
  give_up(launch, MISMATCHED, peer, work.stamp, first, second, third);
  return false;
}

// The first word of a rank's flags counts the messages that its peer has taken.
DEVICE bool await_room(const Launch &launch, const Work &work, u32 peer, const Link &link) {
  const u32 *taken = (const u32 *)link.own_flags;
  u32 sent = link.sent;
  return wait_until(launch, work, peer, [&] { return ((sent - load(taken)) & COUNTER_MASK) < QUEUE_DEPTH; });
}

// Flags wrap, so a line that short messages leave alone would one day look new. Twice in each turn of the
// counter, every line that a message leaves is therefore overwritten.
DEVICE void refresh_lines(const Queue &queue, u32 used_lines) {
  if ((queue.number & COUNTER_MASK >> 1) >= QUEUE_DEPTH) return;
  NO_UNROLL for (u32 line = used_lines + thread_index(); line < LINE_SLOT_BYTES / 16; line += thread_count())
    write_line(queue.lines() + line, 0, queue.flag());
}
