// What the host and the kernels share. engine/src/cuda/abi.rs says the same in Rust, and explains it.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

struct alignas(16) Vector { u64 low, high; };

enum : u32 { F16, BF16, F32, F64, I8, U8, I32, U32, I64, U64 };
enum : u32 { SUM, PRODUCT, MIN, MAX, AVERAGE, ADD_AND_AVERAGE };
enum : u32 { NO_BUFFER, INPUT, OUTPUT, SCRATCH };
enum : u32 { RUNNING, ABORTED, TIMED_OUT, MISMATCHED };
enum : u32 { COLLECTIVE, WIDEN, NARROW };

constexpr u32 NOBODY = 0xffffffffu;
constexpr u32 QUEUE_DEPTH = 4;
constexpr u32 LANES = 72;
constexpr u32 MAX_WORKS = 16;
constexpr u32 HEADER_BYTES = 128;
constexpr u32 LINES_OFFSET = 1024;
constexpr u32 LINE_SLOT_BYTES = 16 << 10;

struct BlockRef { u32 buffer, first; };

struct Step {
  u32 from, to, lag, pieces, completes, measured_block;
  BlockRef source, operand, store;
};

struct Link {
  u8 *own_flags, *peer_flags, *own_slots, *peer_slots;
  u32 slot_bytes, has_lines, sent, received;
};

struct Work {
  const Step *steps;
  const u32 *shares;
  u8 *input, *output;
  u64 bytes, block_bytes, rounds, stamp[3];
  u32 slice_bytes, step_count, last_lag, channels, first_lane, scratch_blocks, shared_buffers, is_ll;
};

struct Status {
  u32 abort, may_end, awaited, has_stopped, ending, peer;
  u64 theirs[3], ours[3];
};

struct Launch {
  Work work[MAX_WORKS];
  Link *links;
  u8 *scratch;
  Status *status;
  u32 *has_failed;
  u64 timeout_nanos;
  u32 datatype, op, ranks, phase;
};
