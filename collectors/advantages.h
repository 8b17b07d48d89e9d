#pragma once

#include <cstdint>

namespace elf {

// Consecutive frames of many players. Every array is [frames][players].
struct Trajectories {
  std::int64_t frames;
  std::int64_t players;
  const float* rewards;  // On the way to the frame.
  const std::uint8_t* terminated;
  const std::uint8_t* truncated;
  const float* values;
  // The learner's probability of each action over the actor's, or null for 1.
  const float* ratios = nullptr;
};

struct Discounting {
  float gamma;
  float lambda;
  float max_ratio = 1;  // V-trace's rho-bar. Its c-bar is 1.
};

// V-trace (Espeholt et al., 2018) with a trace decay, which for ratios of 1 is generalised
// advantage estimation. Writes [frames - 1][players] advantages and value targets. A truncated
// episode goes on at the value of its last frame. An episode's last frame has no advantage.
void estimate_advantages(const Trajectories& in, const Discounting& discounting, float* advantages,
                         float* targets);

}  // namespace elf
