// Recall: a cue is shown once, and must be named after a delay. The reward is 1 for the right
// answer. Without memory, the best mean return is 1 / cues.

#include "elf_core/registry.h"

namespace elf {
namespace {

class Recall final : public Game {
 public:
  explicit Recall(Options& options)
      : cues_(options.integer("cues", 4, 2, 256, "how many cues there are")),
        delay_(options.integer("delay", 5, 1, 10'000, "steps from the cue to the question")) {}

  GameSpec spec() const override {
    return {.max_steps = delay_ + 1,
            .observations = {{"signs", DType::kUint8, {cues_ + 1}, 0, 1}},
            .actions = {{"answer", cues_}}};
  }

  void reset(std::uint64_t seed) override {
    cue_ = Rng(seed).below(cues_);
    steps_ = 0;
  }

  Status status() const override {
    return steps_ > delay_ ? Status::kTerminated : Status::kRunning;
  }

  // One sign for each cue, then one for the question.
  void observe(int /*player*/, Row row) const override {
    const auto signs = row.get<std::uint8_t>();
    std::ranges::fill(signs, 0);
    signs[cue_] = steps_ == 0;
    signs[cues_] = steps_ == delay_;
  }

  void step(std::span<const Action> actions, std::span<float> rewards) override {
    if (steps_++ == delay_ && actions[0].choices[0] == cue_) rewards[0] = 1;
  }

 private:
  int cues_;
  int delay_;
  int cue_ = 0;
  int steps_ = 0;
};

const Registration<Recall> kRegistration("recall", "Name a cue after a delay; needs memory");

}  // namespace
}  // namespace elf
