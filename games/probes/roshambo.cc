// Roshambo: rounds of rock, paper, scissors, with both players choosing at once. A round won earns
// 1, and a round lost -1. The script `copy` plays what the other played last, and can be beaten in
// every round but the first.

#include <array>

#include "elf_core/registry.h"

namespace elf {
namespace {

constexpr int kHands = 3;

class Roshambo final : public Game {
 public:
  explicit Roshambo(Options& options)
      : rounds_(options.integer("rounds", 10, 1, 1 << 20, "rounds in an episode")) {}

  GameSpec spec() const override {
    return {
        .players = 2,
        .max_steps = rounds_,
        .observations = {{"hands", DType::kUint8, {2, kHands}, 0, 1}},
        .actions = {{.name = "hand", .choices = kHands, .labels = {"rock", "paper", "scissors"}}},
        .scripts = {"copy"},
        .chance = false};
  }

  void reset(std::uint64_t /*seed*/) override { round_ = 0; }

  Status status() const override {
    return round_ == rounds_ ? Status::kTerminated : Status::kRunning;
  }

  PlayerSet acting() const override { return 0b11; }

  // The player's last hand, then the other's.
  void observe(int player, Row row) const override {
    const auto hands = row.get<std::uint8_t>();
    std::ranges::fill(hands, 0);
    if (round_ > 0) hands[last_[player]] = hands[kHands + last_[1 - player]] = 1;
  }

  void step(std::span<const Action> actions, std::span<float> rewards) override {
    last_ = {actions[0].choices[0], actions[1].choices[0]};
    rewards[0] = static_cast<float>((last_[0] - last_[1] + kHands + 1) % kHands - 1);
    rewards[1] = 0 - rewards[0];
    ++round_;
  }

  void run_script(int /*script*/, int player, Rng& rng, Decision decision) const override {
    decision.choices[0] = round_ > 0 ? last_[1 - player] : rng.below(kHands);
  }

 private:
  int rounds_;
  int round_ = 0;
  std::array<int, 2> last_{};
};

const Registration<Roshambo> kRegistration("roshambo", "Rock, paper, scissors; both move at once");

}  // namespace
}  // namespace elf
