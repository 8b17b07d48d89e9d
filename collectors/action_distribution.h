#pragma once

#include "elf_core/action_space.h"

namespace elf {

// The meaning of a policy's output: a logit for each choice, then a mean for each number, then the
// log of each one's deviation beyond kLeastDeviation. All the slots of an action are independent.
//
// A number is Gaussian, on a scale on which its bounds are -1 and 1, and is then clipped. A bound
// has the probability of all that lies beyond it, so the action that the game got is enough to
// score it. The entropy is that of the unclipped Gaussian.
//
// A null `legal` allows every choice.
class ActionDistribution {
 public:
  // Gradients grow as a deviation shrinks, and without a floor they wreck a nearly perfect policy.
  static constexpr float kLeastDeviation = 0.05F;

  struct Score {
    float log_prob = 0;
    float entropy = 0;
  };

  explicit ActionDistribution(const GameSpec& spec) : space_(spec) {}

  const ActionSpace& space() const { return space_; }
  int size() const { return space_.mask_size() + 2 * static_cast<int>(space_.reals().size()); }

  // Returns the log-probability. With a null `rng`, takes the likeliest choices and the means.
  float sample(const float* policy, const std::uint8_t* legal, Rng* rng,
               const Decision& decision) const;

  float log_prob(const float* policy, const std::uint8_t* legal, const Action& action) const;
  // Also writes the gradient of each of the two with respect to the policy.
  Score differentiate(const float* policy, const std::uint8_t* legal, const Action& action,
                      float* by_log_prob, float* by_entropy) const;

 private:
  ActionSpace space_;
};

}  // namespace elf
