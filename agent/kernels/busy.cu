// Stands for a model's compute. Like a matrix product, it is many short blocks that each fill an SM's
// arithmetic units, so it takes longer when a collective holds some of the SMs.
extern "C" __global__ void __launch_bounds__(1024) ringtune_busy(float *sink) {
  float sums[8];
  _Pragma("unroll") for (int lane = 0; lane < 8; lane++) sums[lane] = threadIdx.x + lane;
  _Pragma("unroll 4") for (int round = 0; round < 256; round++) {
    _Pragma("unroll") for (int lane = 0; lane < 8; lane++) sums[lane] = sums[lane] * 0.999f + 0.001f;
  }
  float total = 0;
  _Pragma("unroll") for (int lane = 0; lane < 8; lane++) total += sums[lane];
  // It never is, but the compiler cannot know.
  if (total < 0) *sink = total;
}
