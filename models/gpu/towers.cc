#include "models/gpu/towers.h"

#include <algorithm>

#include "kernels/gpu_calls.h"

namespace elf::gpu {
namespace {

// One block of threads reads all of a layer's weights, which suits only narrow layers.
constexpr std::int64_t kWidest = 512;

bool fits_a_tower(const Routine& routine, const Step& step, int shared_bytes) {
  if (step.as<Step::Product>() == nullptr || step.activation.kind > cpu::Activation::Kind::kRelu)
    return false;
  const Form& x = routine.buffers[step.inputs[0]];
  const Form& y = routine.buffers[step.output];
  const std::int64_t width = std::max(x.padded(), y.padded());
  return x.cells() == y.cells() && width <= kWidest &&
         2 * y.cells() * Tower::row_bytes(static_cast<int>(width), 64) <= shared_bytes;
}

}  // namespace

Towers::Towers(const Routine& routine, int shared_bytes)
    : ends(routine.steps.size()),
      adds_skipped(ends.size()),
      resident(routine.buffers.size(), true) {
  const std::vector<Step>& steps = routine.steps;
  const auto fits = [&](std::size_t n) { return fits_a_tower(routine, steps[n], shared_bytes); };
  for (std::size_t n = steps.size(); n-- > 0;) {
    const bool joins =
        n + 1 < steps.size() && fits(n) && fits(n + 1) && steps[n + 1].inputs[0] == steps[n].output;
    ends[n] = joins ? ends[n + 1] : n + 1;
    if (joins) adds_skipped[n + 1] = steps[n + 1].residual == steps[n].inputs[0];
  }

  for (const Routine::Transfer& write : routine.writes) resident[write.buffer] = false;
  for (std::size_t first = 0; first < steps.size(); first = ends[first]) {
    for (const int buffer : steps[first].inputs) resident[buffer] = false;
    resident[steps[ends[first] - 1].output] = false;
    for (std::size_t n = first; n < ends[first]; ++n) {
      const std::optional<int> residual = steps[n].residual;
      if (residual && !adds_skipped[n]) resident[*residual] = false;
    }
  }

  // One block may be at a tower's last layer while another is at its first, so all the memory that
  // a tower touches must stay its own to the end.
  Routine held = routine;
  for (std::size_t first = 0; first < steps.size(); first = ends[first]) {
    for (std::size_t n = first; n + 1 < ends[first]; ++n) {
      for (const int buffer : steps[n].reads()) {
        if (!resident[buffer]) held.steps[ends[first] - 1].inputs.push_back(buffer);
      }
    }
  }
  memory = plan_memory(held, std::vector<bool>(steps.size()));
}

}  // namespace elf::gpu
