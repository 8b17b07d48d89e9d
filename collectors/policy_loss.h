#pragma once

#include "collectors/action_distribution.h"

namespace elf {

// What a network made of some frames, and what they teach. Every array has a row for each frame.
struct Lessons {
  std::int64_t rows;
  const float* policies;
  const float* values;
  const std::uint8_t* legal;  // May be null.
  Actions actions;
  const float* old_log_probs;  // What the ratios are taken against.
  const float* advantages;
  const float* targets;
  const std::uint8_t* counted;  // The other rows get no gradient.
};

struct LossTerms {
  double policy = 0;
  double value = 0;
  double entropy = 0;
};

// A row's loss is weights.policy · -min(r · A, clamp(r, 1 ± clip) · A) + weights.value · (value -
// target)² - weights.entropy · entropy, where r is the ratio of the action's probability to its old
// one. With r = 1 this has the gradient of the plain policy gradient. Writes the gradients, and
// returns the sums of the unweighted terms.
LossTerms differentiate_loss(const ActionDistribution& distribution, const Lessons& lessons,
                             const LossTerms& weights, float clip, float* by_policy,
                             float* by_value);

}  // namespace elf
