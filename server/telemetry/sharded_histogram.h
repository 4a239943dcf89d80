// A Prometheus histogram for a path that many threads take at once. The library's has one lock.
#pragma once

#include <prometheus/family.h>
#include <prometheus/histogram.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

namespace gemmd {

// Its bounds are `first` and each doubling of it. Thread-safe.
class ShardedHistogram {
 public:
  static constexpr int kBounds = 22;

  ShardedHistogram(prometheus::Family<prometheus::Histogram>& family, const prometheus::Labels& labels,
                   double first, int bounds = kBounds) {
    for (double bound = first; std::ssize(bounds_) < bounds; bound *= 2) bounds_.push_back(bound);
    histogram_ = &family.Add(labels, bounds_);
  }

  void Observe(double value) {
    static std::atomic<size_t> threads = 0;
    thread_local const size_t own = threads++ % kShards;
    ++shards_[own].counts[std::ranges::lower_bound(bounds_, value) - bounds_.begin()];
    shards_[own].sum += value;
  }

  // Moves what was observed into the family's histogram.
  void Flush() {
    std::vector<double> counts(bounds_.size() + 1);
    double sum = 0;
    for (Shard& shard : shards_) {
      for (size_t i = 0; i < counts.size(); ++i)
        counts[i] += static_cast<double>(shard.counts[i].exchange(0));
      sum += shard.sum.exchange(0);
    }
    histogram_->ObserveMultiple(counts, sum);
  }

 private:
  static constexpr size_t kShards = 32;

  struct alignas(64) Shard {
    std::atomic<double> sum = 0;
    std::array<std::atomic<int64_t>, kBounds + 1> counts{};
  };

  prometheus::Histogram::BucketBoundaries bounds_;
  prometheus::Histogram* histogram_;
  std::array<Shard, kShards> shards_;
};

}  // namespace gemmd
