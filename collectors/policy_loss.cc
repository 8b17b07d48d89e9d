#include "collectors/policy_loss.h"

#include <cmath>

namespace elf {

LossTerms differentiate_loss(const ActionDistribution& distribution, const Lessons& lessons,
                             const LossTerms& weights, float clip, float* by_policy,
                             float* by_value) {
  const ActionSpace& space = distribution.space();
  const int size = distribution.size();
  std::vector<float> by_entropy(size);
  LossTerms sums;
  for (std::int64_t row = 0; row < lessons.rows; ++row) {
    float* out = by_policy + row * size;
    if (lessons.counted[row] == 0) {
      std::fill_n(out, size, 0.0F);
      by_value[row] = 0;
      continue;
    }
    const auto [log_prob, entropy] =
        distribution.differentiate(lessons.policies + row * size, space.mask_at(lessons.legal, row),
                                   space.action_at(lessons.actions, row), out, by_entropy.data());
    const float ratio = std::exp(log_prob - lessons.old_log_probs[row]);
    const float gain = ratio * lessons.advantages[row];
    const float clipped_gain = std::clamp(ratio, 1 - clip, 1 + clip) * lessons.advantages[row];
    const auto pull = static_cast<float>(weights.policy) * (gain > clipped_gain ? 0 : gain);
    for (int index = 0; index < size; ++index) {
      out[index] = -pull * out[index] - static_cast<float>(weights.entropy) * by_entropy[index];
    }
    const float error = lessons.values[row] - lessons.targets[row];
    by_value[row] = static_cast<float>(2 * weights.value) * error;
    sums.policy -= std::min(gain, clipped_gain);
    sums.value += error * error;
    sums.entropy += entropy;
  }
  return sums;
}

}  // namespace elf
