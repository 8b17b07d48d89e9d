#pragma once

#include <vector>

#include "models/step.h"

namespace elf {

// Where each buffer lives while some rows are in flight.
struct MemoryPlan {
  // Kernels may touch a few floats past a buffer.
  static constexpr std::int64_t kSlack = 16;

  std::int64_t offset(int buffer, std::int64_t rows) const {
    return starts[slots[buffer]] * rows + slots[buffer] * kSlack;
  }
  std::int64_t floats(std::int64_t rows) const {
    return starts.back() * rows + std::ssize(starts) * kSlack;
  }

  std::vector<int> slots;            // By buffer.
  std::vector<std::int64_t> starts;  // By slot, in floats for each row, and then their total.
};

// A buffer takes a free slot when it is made, and frees it after its last reader. A step that
// `overwrites_residual` reads each element of it just before it writes the same one of its output,
// so that a tower needs two slots in all.
MemoryPlan plan_memory(const Routine& routine, const std::vector<bool>& overwrites_residual);

}  // namespace elf
