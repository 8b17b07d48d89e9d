#pragma once

#include <cstdint>
#include <limits>

namespace elf {

// SplitMix64. A standard uniform random bit generator with eight bytes of state.
class Rng {
 public:
  using result_type = std::uint64_t;

  // Each (seed, stream) pair has a sequence of its own. A game's stream is its number.
  explicit Rng(std::uint64_t seed = 0, std::uint64_t stream = 0)
      : state_(mix(mix(seed + kStep) + stream)) {}

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return std::numeric_limits<result_type>::max(); }
  result_type operator()() { return mix(state_ += kStep); }

  // Uniform in [0, bound), with a bias below bound / 2^32.
  int below(std::uint64_t bound) { return static_cast<int>((((*this)() >> 32) * bound) >> 32); }

  // Uniform in (0, 1): both ends are left out, so that logarithms are finite.
  float uniform() { return (static_cast<float>((*this)() >> 41) + 0.5F) * 0x1p-23F; }

  // A bijection in which every bit of the input affects every bit of the output.
  static constexpr std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

 private:
  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;
  std::uint64_t state_;
};

}  // namespace elf
