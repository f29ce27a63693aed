// All that the kernels need of a GPU. The tests replace this file, to run the rest on host threads.
#ifndef RINGTUNE_PLATFORM
#define RINGTUNE_PLATFORM
#include "abi.h"

#define DEVICE __device__ __forceinline__
#define DEVICE_CALL __device__ __noinline__
#define CONSTANT extern "C" __device__ const
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(512, 1) name(const __grid_constant__ Launch launch)
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define COUNTER_MASK 0xffffffffu

DEVICE u32 thread_index() { return threadIdx.x; }
DEVICE u32 thread_count() { return blockDim.x; }
DEVICE u32 block_index() { return blockIdx.x; }

// A barrier that says whether `holds` in every thread of the block.
DEVICE bool all_threads(bool holds) { return __syncthreads_and(holds); }

template <typename T> DEVICE T &block_shared() {
  __shared__ T value;
  return value;
}

DEVICE void relax() {}

DEVICE u64 clock_nanos() {
  u64 nanos;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanos));
  return nanos;
}

// Orders this block's accesses, as of the last barrier, against those of other GPUs and of the host.
DEVICE void fence() { asm volatile("fence.acq_rel.sys;" ::: "memory"); }

// These bypass the SM's cache, and each 8 bytes arrive whole.
DEVICE u32 load(const u32 *place) { return *(const volatile u32 *)place; }
DEVICE void store(u32 *place, u32 value) { *(volatile u32 *)place = value; }
DEVICE u8 load(const u8 *place) { return *(const volatile u8 *)place; }

DEVICE Vector load(const Vector *place) {
  Vector value;
  asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];" : "=l"(value.low), "=l"(value.high) : "l"(place) : "memory");
  return value;
}

DEVICE void store(Vector *place, Vector value) {
  asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(place), "l"(value.low), "l"(value.high) : "memory");
}

DEVICE u32 exchange(u32 *place, u32 value) { return atomicExch(place, value); }

DEVICE float float_from(u32 bits) { return __uint_as_float(bits); }
DEVICE double float_from(u64 bits) { return __longlong_as_double(bits); }
DEVICE u32 bits_of(float value) { return __float_as_uint(value); }
DEVICE u64 bits_of(double value) { return __double_as_longlong(value); }

DEVICE float widen_half(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

DEVICE u16 narrow_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  // The instruction has a NaN of its own, which is not the CPU's.
  return value != value ? 0x7e00 : bits;
}

#endif
