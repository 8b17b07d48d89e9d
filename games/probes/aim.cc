// Aim: every kind of action at once. Each step shows two of three doors and a point. Naming the
// first door earns 1, and so does the second; aiming earns 1 less the distance from the point. One
// wrong door is locked each time. The best return is 3 a step.

#include <array>
#include <cmath>

#include "elf_core/registry.h"

namespace elf {
namespace {

constexpr int kDoors = 3;
constexpr int kSteps = 8;

class Aim final : public Game {
 public:
  explicit Aim(Options& /*options*/) {}

  GameSpec spec() const override {
    return {.max_steps = kSteps,
            .observations = {{"doors", DType::kUint8, {2, kDoors}, 0, 1},
                             {"point", DType::kFloat32, {2}, -1, 1}},
            .actions = {{"door", kDoors, 2}, {"aim", 0, 2, -2, 2}}};
  }

  void reset(std::uint64_t seed) override {
    rng_ = Rng(seed);
    steps_ = 0;
    deal();
  }

  Status status() const override {
    return steps_ == kSteps ? Status::kTruncated : Status::kRunning;
  }

  void observe(int /*player*/, Row row) const override {
    const auto doors = row.get<std::uint8_t>(0);
    std::ranges::fill(doors, 0);
    doors[doors_[0]] = doors[kDoors + doors_[1]] = 1;
    std::ranges::copy(point_, row.get<float>(1).begin());
  }

  void write_mask(int /*player*/, std::span<std::uint8_t> mask) const override {
    std::ranges::fill(mask, 1);
    mask[(doors_[0] + 1) % kDoors] = mask[kDoors + (doors_[1] + 1) % kDoors] = 0;
  }

  void step(std::span<const Action> actions, std::span<float> rewards) override {
    const auto& [choices, reals] = actions[0];
    rewards[0] = 1 - std::hypot(reals[0] - point_[0], reals[1] - point_[1]);
    for (int slot = 0; slot < 2; ++slot) rewards[0] += choices[slot] == doors_[slot] ? 1 : 0;
    ++steps_;
    deal();
  }

 private:
  void deal() {
    for (int& door : doors_) door = rng_.below(kDoors);
    for (float& coordinate : point_) coordinate = 2 * rng_.uniform() - 1;
  }

  Rng rng_;
  std::array<int, 2> doors_{};
  std::array<float, 2> point_{};
  int steps_ = 0;
};

const Registration<Aim> kRegistration("aim", "Masked, multi-part and continuous actions at once");

}  // namespace
}  // namespace elf
