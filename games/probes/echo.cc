// Echo: the least that a game can be, for timing everything around it. The observation is the last
// action, and the reward is 1 for changing it.

#include "elf_core/registry.h"

namespace elf {
namespace {

class Echo final : public Game {
 public:
  explicit Echo(Options& options)
      : length_(options.integer("length", 1000, 1, 1 << 30, "steps in an episode")) {}

  GameSpec spec() const override {
    return {.max_steps = length_,
            .observations = {{"last", DType::kInt32, {1}, 0, 1}},
            .actions = {{"bit", 2}}};
  }

  void reset(std::uint64_t seed) override {
    last_ = Rng(seed).below(2);
    steps_ = 0;
  }

  Status status() const override {
    return steps_ == length_ ? Status::kTruncated : Status::kRunning;
  }

  void observe(int /*player*/, Row row) const override { row.get<std::int32_t>()[0] = last_; }

  void step(std::span<const Action> actions, std::span<float> rewards) override {
    rewards[0] = static_cast<float>(last_ ^ actions[0].choices[0]);
    last_ = actions[0].choices[0];
    ++steps_;
  }

 private:
  int length_;
  int last_ = 0;
  int steps_ = 0;
};

const Registration<Echo> kRegistration("echo", "A trivial game, for timing the collectors");

}  // namespace
}  // namespace elf
