#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "elf_core/game_spec.h"
#include "elf_core/picture.h"
#include "elf_core/random.h"

namespace elf {

// A truncated episode was cut short by a limit, so its last state still has a value.
enum class Status : std::uint8_t { kRunning, kTerminated, kTruncated };

// Bit p stands for player p.
using PlayerSet = std::uint32_t;
inline constexpr int kMaxPlayers = 32;
constexpr bool contains(PlayerSet players, int player) { return (players >> player & 1) != 0; }

// One player's action: the discrete and the continuous parts, each in the order of the spec.
struct Action {
  std::span<const std::int32_t> choices{};
  std::span<const float> reals{};
};

// Where an action is written.
struct Decision {
  std::span<std::int32_t> choices{};
  std::span<float> reals{};
};

// The state of one episode. It has no thread and knows nothing of batches. A game's constructor
// takes `Options&`, and `reset` is called before anything but `spec`.
class Game {
 public:
  virtual ~Game() = default;

  virtual GameSpec spec() const = 0;

  // Starts an episode. All its chance comes from `seed`.
  virtual void reset(std::uint64_t seed) = 0;
  virtual Status status() const = 0;

  // Who must decide before the next step: one player in a turn-based game, several in a
  // simultaneous one, and in a real-time one those whose frame skip has run out.
  virtual PlayerSet acting() const { return 1; }

  // Writes every element of what `player` may see. The row holds stale data beforehand.
  virtual void observe(int player, Row row) const = 0;

  // Writes 1 or 0 for each choice of an acting player.
  virtual void write_mask(int /*player*/, std::span<std::uint8_t> mask) const {
    std::ranges::fill(mask, 1);
  }

  // Runs to the next decision. Both spans are indexed by player. Only the acting players' actions
  // count, and they are legal; rewards start at zero.
  virtual void step(std::span<const Action> actions, std::span<float> rewards) = 0;

  // Writes the legal action that one of the spec's scripts takes for an acting player.
  virtual void run_script(int /*script*/, int /*player*/, Rng& /*rng*/,
                          Decision /*decision*/) const {}

  // Writes the spec's targets as `player` sees them, once the episode is over.
  virtual void write_targets(int /*player*/, Row /*row*/) const {}

  // The clock of a real-time game, by which its length is measured in place of its steps.
  virtual std::optional<int> ticks() const { return {}; }
  // Once the episode is over, 1 if player 0 has won, -1 if it has lost, and otherwise 0. Needed
  // only where rewards on the way keep the returns from showing that.
  virtual std::optional<float> verdict() const { return {}; }

  // The state for people: in letters, and in shapes as `viewer` may see it. Either may be empty.
  virtual std::string text() const { return {}; }
  virtual Picture picture(int /*viewer*/) const { return {}; }

  // The same as `step`. A game whose step spans many ticks calls `on_tick` between them, so that
  // pictures can be taken on the way.
  virtual void step_slowly(std::span<const Action> actions, std::span<float> rewards,
                           const std::function<void()>& /*on_tick*/) {
    step(actions, rewards);
  }

  // An independent copy, or null if the game cannot be copied. Only search needs one.
  virtual std::unique_ptr<Game> clone() const { return nullptr; }
};

}  // namespace elf
