#pragma once

#include "elf_core/game.h"
#include "elf_core/options.h"
#include "games/rts/view.h"

namespace elf::rts {

// A game on a World. Each player decides when its frame skip divides the tick, and a step runs to
// the next such tick. In a game for two, the seed draws the sides, so the players need no seats.
class RtsGame : public Game {
 public:
  World& world() { return world_; }
  const World& world() const { return world_; }
  int side_of(int player) const { return player ^ swapped_; }

  void reset(std::uint64_t seed) final;
  Status status() const final { return status_; }
  PlayerSet acting() const final;
  void step(std::span<const Action> actions, std::span<float> rewards) final {
    step_slowly(actions, rewards, {});
  }
  void step_slowly(std::span<const Action> actions, std::span<float> rewards,
                   const std::function<void()>& on_tick) final;
  std::optional<int> ticks() const final { return world_.tick(); }
  std::optional<float> verdict() const final { return side_of(0) == 0 ? verdict_ : 0 - verdict_; }
  std::string text() const final;
  Picture picture(int viewer) const final;

 protected:
  RtsGame(Options& options, int players, int usual_ticks);

  // The part of the spec that all share: "facts" and "map", which has these planes.
  GameSpec common_spec(int facts, int planes) const;

  virtual void set_up(Rng& rng) = 0;
  virtual void decide(int side, std::span<const std::int32_t> choices) = 0;
  virtual void after_tick() = 0;
  virtual void at_the_limit() { status_ = Status::kTruncated; }
  virtual std::string summary(int side) const = 0;
  // Whether the other side may know that.
  virtual bool summary_is_public() const { return true; }
  // Draws what lies on the map, under the units.
  virtual void draw_ground(Picture& /*picture*/) const {}

  // Both are side 0's, and side 1 gets the opposite.
  void reward(float amount) { reward_ += amount; }
  void finish(float verdict);

  bool fog() const { return fog_; }
  int max_ticks() const { return max_ticks_; }
  Rng& rng() { return rng_; }

 private:
  void run_to_decision(const std::function<void()>& on_tick = {});

  int players_;
  std::array<int, 2> frame_skips_{};  // By player.
  int max_ticks_;
  bool fog_ = false;
  bool shuffle_ = false;

  World world_;
  Rng rng_;
  int swapped_ = 0;
  int quicker_side_ = 0;  // Its orders come first when both decide on one tick.
  Status status_ = Status::kRunning;
  float reward_ = 0;  // Since the last step.
  float verdict_ = 0;
};

// A set of actions that a script raises at once, as the negative choice that stands for it.
constexpr std::int32_t script_choice(unsigned actions) {
  return -2 - static_cast<std::int32_t>(actions);
}
// The set for either kind of choice.
constexpr unsigned raised_actions(std::int32_t choice) {
  return choice < 0 ? static_cast<unsigned>(-2 - choice) : 1U << choice;
}

}  // namespace elf::rts
