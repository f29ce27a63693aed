// The engine's kernel, with a host thread for each of a GPU's. This takes the place of its platform.h.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>
#include <vector>

#include "abi.h"

#define RINGTUNE_PLATFORM
#define DEVICE inline
#define DEVICE_CALL static
#define CONSTANT extern "C" const
#define KERNEL(name) static void name(const Launch &launch)
#define UNROLL
#define NO_UNROLL
// Flags wrap after 32 messages, and not after four thousand million.
#define COUNTER_MASK 31u

struct Block {
  std::mutex mutex;
  std::condition_variable released;
  std::atomic<u32> ended = 0;
  u32 arrived = 0, generation = 0;
  bool holds_so_far = true, held = true;
  alignas(16) u8 shared[256];
};

static thread_local struct { Block *block; u32 block_index, index, count; } self;

static u32 thread_index() { return self.index; }
static u32 thread_count() { return self.count; }
static u32 block_index() { return self.block_index; }

static bool all_threads(bool holds) {
  Block &block = *self.block;
  std::unique_lock lock(block.mutex);
  u32 generation = block.generation;
  block.holds_so_far &= holds;
  if (++block.arrived == self.count) {
    block.held = block.holds_so_far;
    block.holds_so_far = true, block.arrived = 0, block.generation++;
    block.released.notify_all();
  }
  block.released.wait(lock, [&] { return block.generation != generation; });
  return block.held;
}

template <typename T> static T &block_shared() {
  static_assert(sizeof(T) <= sizeof(Block::shared));
  return *(T *)self.block->shared;
}

static void relax() { std::this_thread::yield(); }
static u64 clock_nanos() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }
static void fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

static u32 load(const u32 *place) { return __atomic_load_n(place, __ATOMIC_ACQUIRE); }
static u8 load(const u8 *place) { return __atomic_load_n(place, __ATOMIC_RELAXED); }
static void store(u32 *place, u32 value) { __atomic_store_n(place, value, __ATOMIC_RELEASE); }
static u32 exchange(u32 *place, u32 value) { return __atomic_exchange_n(place, value, __ATOMIC_ACQ_REL); }

// A GPU faults on a vector that is not aligned.
static u64 *words_of(const Vector *place) {
  volatile u64 address = (u64)place;
  if (address % 16) __builtin_trap();
  return (u64 *)place;
}

static Vector load(const Vector *place) {
  u64 *words = words_of(place);
  return {__atomic_load_n(words, __ATOMIC_RELAXED), __atomic_load_n(words + 1, __ATOMIC_RELAXED)};
}

static void store(Vector *place, Vector value) {
  u64 *words = words_of(place);
  __atomic_store_n(words, value.low, __ATOMIC_RELAXED);
  __atomic_store_n(words + 1, value.high, __ATOMIC_RELAXED);
}

static float float_from(u32 bits) { return __builtin_bit_cast(float, bits); }
static double float_from(u64 bits) { return __builtin_bit_cast(double, bits); }
static u32 bits_of(float value) { return __builtin_bit_cast(u32, value); }
static u64 bits_of(double value) { return __builtin_bit_cast(u64, value); }

extern "C" float stand_in_widen_half(u16 bits);
extern "C" u16 stand_in_narrow_half(float value);
static float widen_half(u16 bits) { return stand_in_widen_half(bits); }
static u16 narrow_half(float value) { return stand_in_narrow_half(value); }

#include "collective.cu"

extern "C" const size_t stand_in_launch_bytes = sizeof(Launch);

// A block keeps a multiprocessor from the one call to the other.
extern "C" void stand_in_start_block(size_t device);
extern "C" void stand_in_end_block(size_t device);

extern "C" void stand_in_run(const void *argument, u32 block_count, u32 threads_per_block, size_t device) {
  Launch launch;
  std::memcpy(&launch, argument, sizeof launch);
  std::vector<Block> blocks(block_count);
  std::vector<std::thread> threads;
  for (u32 block = 0; block < block_count; block++) {
    stand_in_start_block(device);
    // A block's shared memory starts with whatever was there.
    std::memset(blocks[block].shared, 0xee, sizeof(Block::shared));
    for (u32 index = 0; index < threads_per_block; index++)
      threads.emplace_back([&, block, index] {
        self = {&blocks[block], block, index, threads_per_block};
        ringtune_collective(launch);
        if (++blocks[block].ended == threads_per_block) stand_in_end_block(device);
      });
  }
  for (std::thread &thread : threads) thread.join();
}
