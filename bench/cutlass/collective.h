// CUTLASS's INT4×FP8 collective, one tile size at a time. Each takes about a minute to compile, so this
// header includes nothing of ours, and the compiler's cache keeps them across changes to gemmd.
#pragma once

#include <cuda_runtime_api.h>

#include <vector>

namespace gemmd::bench {

struct CollectiveCall {
  int m;
  int n;
  int k;
  const void* activations;
  const void* weights;  // Re-encoded and shuffled.
  const void* scales;   // [group][channel], each as a table of eight FP8 multiples.
  float alpha;
  void* result;
  void* workspace;
  size_t workspace_bytes;
  int processors;
  int splits;
  bool overlap;
  cudaStream_t stream;
};

struct Collective {
  int tile_rows;
  bool splits_k;
  bool (*launch)(const CollectiveCall&);  // False if it cannot take the call.
};

// Each instantiation adds itself as the program starts.
inline std::vector<Collective>& Collectives() {
  static std::vector<Collective> collectives;
  return collectives;
}

}  // namespace gemmd::bench
