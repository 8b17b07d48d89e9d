#include "models/compiler/plan_memory.h"

#include <algorithm>
#include <numeric>

namespace elf {

MemoryPlan plan_memory(const Routine& routine, const std::vector<bool>& overwrites_residual) {
  std::vector<const Step*> last_reader(routine.buffers.size());
  for (const Step& step : routine.steps) {
    for (const int buffer : step.reads()) last_reader[buffer] = &step;
  }
  for (const Routine::Transfer& write : routine.writes) last_reader[write.buffer] = nullptr;

  MemoryPlan plan{std::vector<int>(routine.buffers.size()), {}};
  std::vector<int> free_slots;
  std::vector<std::int64_t> sizes;
  const auto take = [&](int buffer) {
    if (free_slots.empty()) {
      free_slots.push_back(static_cast<int>(sizes.size()));
      sizes.push_back(0);
    }
    // The slot that was freed last is the likeliest to be in cache.
    const int slot = plan.slots[buffer] = free_slots.back();
    free_slots.pop_back();
    sizes[slot] = std::max(sizes[slot], (routine.buffers[buffer].size() + 15) / 16 * 16);
  };
  const auto release = [&](int buffer, const Step& step) {
    if (last_reader[buffer] != &step) return;
    last_reader[buffer] = nullptr;
    free_slots.push_back(plan.slots[buffer]);
  };

  for (const Routine::Transfer& read : routine.reads) take(read.buffer);
  for (std::size_t index = 0; index < routine.steps.size(); ++index) {
    const Step& step = routine.steps[index];
    if (overwrites_residual[index] && step.residual && step.residual != step.inputs[0]) {
      release(*step.residual, step);
    }
    take(step.output);
    for (const int buffer : step.reads()) release(buffer, step);
  }
  plan.starts.resize(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), plan.starts.begin() + 1);
  return plan;
}

}  // namespace elf
