// Takes a consumer's sums for one of the persistent kernel's tiles to D.
#pragma once

#include "kernels/mma/output.cuh"
#include "kernels/sm90/staged_store.cuh"
#include "kernels/sm90/tile_scheduler.cuh"

namespace gemmd::sm90 {

constexpr int kTallRows = 2 * kStripRows;

// What the epilogue needs to know. Helper warps leave it in shared memory, so that consumers spend neither
// registers nor global loads on it.
struct TileNotes {
  // Called by `threads` threads.
  __device__ void Fill(const Tile& tile, const Output& output, float sum_scale, int thread, int threads) {
#pragma unroll 1
    for (int i = thread; i < tile.strips * kStripRows; i += threads)
      row_factors[i] = output.RowFactor(tile.first_row + i) * sum_scale;
#pragma unroll 1
    for (int i = thread; i < kBlockChannels; i += threads)
      biases[i] = output.Bias(tile.across * kBlockChannels + i);
    if (thread != 0) return;
    first_row = tile.first_row;
    first_column = tile.across * kBlockChannels;
    chunks = min(tile.strips * kStripRows, output.rows() - first_row + kChunkRows - 1) / kChunkRows;
    owned = 0;
#pragma unroll 1
    for (int chunk = tile.range; chunk < chunks; chunk += tile.ranges) owned |= 1 << chunk;
  }

  alignas(8) float row_factors[kTallRows];
  float biases[kBlockChannels];
  int first_row;
  int first_column;
  int chunks;      // That lie within D.
  uint32_t owned;  // A bit for each chunk that this block stores.
};

// Registers cannot be indexed at run time, so this branches to a call of `body` with a constant chunk.
template <int kFirst, int kCount, typename Body>
__device__ inline void WithChunk(int chunk, Body body) {
  if constexpr (kCount == 1) {
    asm volatile("");  // Keeps this a branch, and not a select for every register.
#pragma unroll
    for (int i = 0; i < kChunkOctets; ++i) body(i, kFirst * kChunkOctets + i);
  } else if (chunk < kFirst + kCount / 2) {
    WithChunk<kFirst, kCount / 2>(chunk, body);
  } else {
    WithChunk<kFirst + kCount / 2, kCount / 2>(chunk, body);
  }
}

// The tensor cores idle meanwhile, so the usual steps are unrolled. C and the other activations would
// overflow the instruction cache, and go a chunk at a time.
template <int kRows>
__device__ inline void StoreTile(const Output& output, const TileNotes& notes, Sums<kRows>& sums,
                                 StagedStore& store) {
  const int thread = FreshThreadIndex();
  const uint32_t owned = Uniform(notes.owned);
  const float2 bias = {notes.biases[FirstChannel(thread)], notes.biases[FirstChannel(thread) + 8]};
  const float2* factors = reinterpret_cast<const float2*>(notes.row_factors) + thread % 4;
#pragma unroll
  for (int octet = 0; octet < kRows / 8; ++octet) {
    if (octet == kStripRows / 8 && owned >> kStripRows / kChunkRows == 0) break;
    sums.SetOctet(octet, Output::Scale(sums.Octet(octet), factors[4 * octet], bias));
  }

  // The commonest activation is unrolled too.
  const bool only_silu = output.is_only(Activation::kSilu);
  if (only_silu) {
#pragma unroll
    for (int i = 0; i < Sums<kRows>::kCount; ++i) {
      if (i == kStripRows / 2 && owned >> kStripRows / kChunkRows == 0) break;
      sums.values[i] = Activate(Activation::kSilu, sums.values[i]);
    }
  }

  const int column = notes.first_column + thread / kWarpThreads * 16;
#pragma unroll 1
  for (uint32_t left = output.needs_completing() && !only_silu ? owned : 0; left != 0; left &= left - 1) {
    const int chunk = __ffs(left) - 1;
    const int row = notes.first_row + chunk * kChunkRows;
    float4 values[kChunkOctets];
    WithChunk<0, kRows / kChunkRows>(chunk, [&](int i, int octet) { values[i] = sums.Octet(octet); });
    output.Complete(values, row, column);
    WithChunk<0, kRows / kChunkRows>(chunk, [&](int i, int octet) { sums.SetOctet(octet, values[i]); });
  }

  if (output.dtype() == DType::kBFloat16) {
    store.Put<__nv_bfloat16>(sums, owned);
  } else if (output.dtype() == DType::kFloat16) {
    store.Put<__half>(sums, owned);
  } else {
    store.Put<float>(sums, owned);
  }
}

}  // namespace gemmd::sm90
