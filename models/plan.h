#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "kernels/cpu/convolution.h"
#include "kernels/floats.h"
#include "models/step.h"

namespace elf {

// A compiled segment: fused steps with packed weights, and one plan for their memory. It carries a
// few rows at a time through all its steps, so that they stay in cache. It is immutable, and a
// row's result does not depend on the other rows.
class Plan {
 public:
  // `inputs` and `outputs` are the values that cross its border.
  Plan(const Graph& graph, std::vector<Step> steps, std::span<const int> inputs,
       std::span<const int> outputs);

  int steps() const { return static_cast<int>(stages_.size()); }
  // Rows are best given in multiples of this.
  int group() const { return group_; }

  // Runs rows `begin` to `end`. `values` holds the segment's inputs and outputs, by their indices
  // in the graph, and their shapes have been checked.
  void run(std::span<const Tensor> values, std::int64_t begin, std::int64_t end) const;

 private:
  // Where a value lives while its group is in flight.
  struct Place {
    int value = 0;
    int slot = 0;
    Form form;
  };

  struct Stage {
    Step step;
    Place input;
    Place output;
    std::optional<Place> residual;
    Floats weights;
    std::unique_ptr<cpu::Convolution> convolution;
  };

  void place_values(const Graph& graph, std::span<const int> inputs, std::span<const int> outputs);
  float* address(float* scratch, const Place& place) const {
    return scratch + slot_offsets_[place.slot] * group_;
  }
  void run_stage(const Stage& stage, float* scratch, std::int64_t rows) const;

  std::vector<Place> inputs_;
  std::vector<Place> outputs_;
  std::deque<Stage> stages_;                // Convolutions point into them.
  std::vector<std::int64_t> slot_offsets_;  // In floats for each row of a group, then their total.
  int group_ = 0;
};

}  // namespace elf
