#pragma once

#include <memory>
#include <span>
#include <vector>

#include "models/gpu/recording.h"
#include "models/value.h"

namespace elf::gpu {

// A stream, its memory, and a graph for one size of batch. One call at a time uses it.
struct Lane;
// The idle lanes of a model and of those made from it with other weights.
class LanePool;
std::shared_ptr<LanePool> make_lane_pool();

// A compiled segment on one GPU. It is thread-safe, and calls from several threads overlap.
class GpuPlan {
 public:
  // The routine must outlive it. `number` tells the segments of a model apart. Graphs are made for
  // the `sizes`, or by default for powers of two.
  GpuPlan(const Gpu& gpu, Precision precision, const Routine& routine, std::vector<Value> inputs,
          std::vector<Value> outputs, std::vector<std::int64_t> sizes,
          std::shared_ptr<LanePool> pool, std::size_t number);

  // Takes up to the largest size. Rows may lie in the host's memory, best pinned, or in the GPU's.
  void run(std::span<const Rows> inputs, std::span<const Rows> outputs, std::int64_t rows) const;

  const std::vector<std::int64_t>& sizes() const { return sizes_; }

 private:
  std::int64_t scratch_bytes(std::int64_t rows) const;
  bool adopt(Lane& lane) const;
  void build(Lane& lane) const;
  void check_lookups(const Lane& lane, std::int64_t rows) const;

  const Gpu& gpu_;
  const Routine& routine_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  Precision precision_;
  Towers towers_;
  Constants constants_;
  std::vector<std::int64_t> sizes_;
  std::shared_ptr<LanePool> pool_;
  std::size_t number_;
};

}  // namespace elf::gpu
