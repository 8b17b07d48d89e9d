#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/cpu/convolution.h"
#include "models/compiler/pack_weights.h"
#include "models/compiler/plan_memory.h"
#include "models/value.h"

namespace elf {

// A compiled segment: fused steps with packed weights, and one plan for their memory. It is
// immutable, and a row's result does not depend on the other rows.
class Plan {
 public:
  Plan(Routine routine, std::vector<Value> inputs, std::vector<Value> outputs);

  // Carries the rows through all the steps. Up to `group()` of them stay in cache meanwhile.
  void run(std::span<const Rows> inputs, std::span<const Rows> outputs, std::int64_t rows) const;

  std::int64_t group() const { return group_; }
  std::int64_t work() const { return work_; }  // For a row, in dense multiply-adds or elements.
  const Routine& routine() const { return routine_; }
  const MemoryPlan& memory() const { return memory_; }
  std::int64_t weight_bytes() const { return weight_floats_ * std::int64_t{sizeof(float)}; }

 private:
  struct Kernel {
    std::shared_ptr<const PackedWeights> weights;
    std::unique_ptr<cpu::Convolution> convolution;
    std::int64_t boards = 1;  // In a row.
  };
  class Call;

  void choose_group();

  Routine routine_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  std::vector<Kernel> kernels_;  // By step.
  MemoryPlan memory_;
  std::int64_t group_ = 1;
  std::int64_t work_ = 0;
  std::int64_t weight_floats_ = 0;
};

}  // namespace elf
