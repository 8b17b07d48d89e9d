// Echo again, as a game that owns its main loop: for timing fibers, and as their example.

#include "elf_core/blocking_game.h"

namespace elf {
namespace {

class EchoLoop {
 public:
  explicit EchoLoop(Options& options)
      : length_(options.integer("length", 1000, 1, 1 << 30, "steps in an episode")) {}

  GameSpec spec() const {
    return {.max_steps = length_,
            .observations = {{"last", DType::kInt32, {1}, 0, 1}},
            .actions = {{"bit", 2}}};
  }

  Status play(std::uint64_t seed, Players& players) const {
    std::array<std::int32_t, 1> last = {Rng(seed).below(2)};
    for (int step = 0; step < length_; ++step) {
      const int bit = players.act(last).choices[0];
      players.reward(static_cast<float>(last[0] ^ bit));
      last[0] = bit;
    }
    players.show(last);
    return Status::kTruncated;
  }

 private:
  int length_;
};

const Registration<OnFiber<EchoLoop>> kRegistration("echo_loop",
                                                    "Echo, with a main loop of its own");

}  // namespace
}  // namespace elf
