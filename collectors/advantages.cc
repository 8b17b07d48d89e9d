#include "collectors/advantages.h"

#include <algorithm>
#include <vector>

namespace elf {

void estimate_advantages(const Trajectories& in, const Discounting& discounting, float* advantages,
                         float* targets) {
  const auto [gamma, lambda, max_ratio] = discounting;
  std::vector<float> corrections(in.players);  // The next frame's target, less its value.
  for (std::int64_t frame = in.frames - 2; frame >= 0; --frame) {
    for (std::int64_t player = 0; player < in.players; ++player) {
      const std::int64_t at = frame * in.players + player;
      const std::int64_t next = at + in.players;
      const bool last = (in.terminated[at] | in.truncated[at]) != 0;
      const float ratio = in.ratios != nullptr ? in.ratios[at] : 1;
      const float rho = std::min(ratio, max_ratio);
      const float future = in.terminated[next] != 0 ? 0 : in.values[next];
      const float error = in.rewards[next] + gamma * future - in.values[at];
      const float later = gamma * lambda * corrections[player];
      advantages[at] = last ? 0 : rho * (error + later);
      corrections[player] = last ? 0 : rho * error + std::min(ratio, 1.0F) * later;
      targets[at] = in.values[at] + corrections[player];
    }
  }
}

}  // namespace elf
