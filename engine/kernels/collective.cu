// One launch runs one rank's whole program. Each block is a channel, and walks the steps in the order of
// the schedule crate's Cursor, which is the order that the verifier proves.
#include "average.h"
#include "streams.h"

CONSTANT u32 ringtune_counter_mask = COUNTER_MASK;

// One step of one round on one channel.
struct Task {
  const Launch &launch;
  const Work &work;
  Step step;
  u32 channel;
  u64 round;

  DEVICE u64 slice_start(u32 block) const { return block * work.block_bytes + round * work.slice_bytes; }

  DEVICE u32 piece_bytes(u32 piece) const {
    u32 block = step.measured_block + piece;
    u64 start = slice_start(block), end = (block + 1) * work.block_bytes;
    if (end > work.bytes) end = work.bytes;
    return end <= start ? 0 : end - start < work.slice_bytes ? (u32)(end - start) : work.slice_bytes;
  }

  DEVICE u32 message_bytes() const {
    u32 bytes = 0;
    NO_UNROLL for (u32 piece = 0; piece < step.pieces; piece++) bytes += (piece_bytes(piece) + 15) & ~15u;
    return bytes;
  }

  DEVICE u8 *address(BlockRef place, u32 piece) const {
    u32 block = place.first + piece;
    if (place.buffer == NO_BUFFER) return nullptr;
    if (place.buffer == SCRATCH) return launch.scratch + (u64)(channel * work.scratch_blocks + block) * work.slice_bytes;
    if (work.shared_buffers >> place.buffer & 1) block = work.shares[block];
    return (place.buffer == INPUT ? work.input : work.output) + slice_start(block);
  }

  DEVICE Link &link(u32 peer) const { return launch.links[peer * LANES + work.first_lane + channel]; }
};

// Only a block's first thread touches its links. It tells the others through this.
struct Ends {
  Queue in, out;
  bool out_has_lines;
};

template <bool LL> DEVICE bool open_ends(const Task &task, Ends &ends, u32 length) {
  u32 from = task.step.from, to = task.step.to;
  if (from != NOBODY) {
    const Link &link = task.link(from);
    ends.in = {link.own_flags, link.own_slots, link.received, link.slot_bytes};
    if (!await_header(task.launch, task.work, from, ends.in, length)) return false;
  }
  if (to != NOBODY) {
    const Link &link = task.link(to);
    ends.out = {link.peer_flags, link.peer_slots, link.sent, link.slot_bytes};
    ends.out_has_lines = link.has_lines;
    if (!await_room(task.launch, task.work, to, link)) return false;
    if (LL) write_header(ends.out, task.work, length);
  }
  if (!LL && from != NOBODY) fence();
  return true;
}

template <bool LL> DEVICE void close_ends(const Task &task, const Ends &ends, u32 length) {
  u32 from = task.step.from, to = task.step.to;
  if (!LL && to != NOBODY) {
    fence();
    write_header(ends.out, task.work, length);
  }
  if (to != NOBODY) task.link(to).sent = ends.out.flag();
  // Every load from the slot has given its value by the last barrier, so this needs no fence.
  if (from != NOBODY) store((u32 *)task.link(from).peer_flags, task.link(from).received = ends.in.flag());
}

// Every thread of the block gets the same answer.
template <bool LL> DEVICE bool run_task(const Task &task) {
  const Step &step = task.step;
  Ends &ends = block_shared<Ends>();
  bool is_first = thread_index() == 0, is_well = true;
  u32 length = task.message_bytes(), offset = 0;
  if (!all_threads(!is_first || open_ends<LL>(task, ends, length))) return false;
  NO_UNROLL for (u32 piece = 0; piece < step.pieces && is_well; piece++) {
    auto in_queue = [&](const Queue &queue) { return LL ? (u8 *)queue.lines() + 2 * offset : queue.slot() + offset; };
    Streams streams = {
        step.from == NOBODY ? task.address(step.source, piece) : in_queue(ends.in),
        task.address(step.operand, piece),
        task.address(step.store, piece),
        step.to == NOBODY ? nullptr : in_queue(ends.out),
        task.piece_bytes(piece),
        step.completes && task.launch.op == AVERAGE,
    };
    if (LL) is_well = move_lines(task.launch, task.work, streams, step.from, ends.in.flag(), ends.out.flag());
    else move_bulk(task.launch, streams);
    offset += (streams.bytes + 15) & ~15u;
  }
  if (step.to != NOBODY && ends.out_has_lines) refresh_lines(ends.out, LL ? length / 8 : 0);
  if (!all_threads(is_well)) return false;
  if (is_first) close_ends<LL>(task, ends, length);
  return true;
}

template <bool LL> DEVICE bool run(const Launch &launch, const Work &work, u32 channel) {
  NO_UNROLL for (u64 walk = 0; walk * work.channels + channel < work.rounds + (u64)work.last_lag * work.channels; walk++) {
    NO_UNROLL for (u32 index = 0; index < work.step_count && work.steps[index].lag <= walk; index++) {
      u64 round = (walk - work.steps[index].lag) * work.channels + channel;
      if (round < work.rounds && !run_task<LL>({launch, work, work.steps[index], channel, round})) return false;
    }
  }
  return true;
}

DEVICE bool run_block(const Launch &launch) {
  // After a failure the ranks' counters no longer agree.
  if (!all_threads(!load(launch.has_failed))) return false;
  if (launch.phase != COLLECTIVE) return convert_integers(launch), true;
  // Sends and receives run side by side, each on blocks of its own.
  u32 index = 0, channel = block_index();
  NO_UNROLL while (channel >= launch.work[index].channels) channel -= launch.work[index++].channels;
  const Work &work = launch.work[index];
  return work.is_ll ? run<true>(launch, work, channel) : run<false>(launch, work, channel);
}

KERNEL(ringtune_collective) {
  if (!run_block(launch) && thread_index() == 0) await_host(launch);
}
