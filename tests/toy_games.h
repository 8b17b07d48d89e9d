#pragma once

#include <array>
#include <cmath>

#include "elf_core/registry.h"

// Small games with the traits that Connect Four lacks.
namespace elf {

template <class T>
GameType type_of(std::string_view options = {}) {
  return {game_entry<T>("toy", ""), Options(options)};
}

// Take one to three stones; who takes the last wins. Taking two earns another move. The extra
// target is the number of stones that each player has taken in the end.
class Stones final : public TurnGameOf<Stones> {
 public:
  explicit Stones(Options& options) : start_(options.integer("stones", 12, 1, 100, "")) {}

  GameSpec spec() const override {
    return {.players = 2,
            .max_steps = start_,
            .observations = {{"left", DType::kInt32, {1}, 0, 100}},
            .actions = {{"take", 3}},
            .targets = {{"taken", DType::kFloat32, {1}, 0, 100}}};
  }
  void reset(std::uint64_t /*seed*/) override {
    taken_ = {};
    mover_ = 0;
  }
  Status status() const override { return left() == 0 ? Status::kTerminated : Status::kRunning; }
  int mover() const override { return mover_; }
  void add_legal_moves(std::vector<int>& moves) const override {
    for (int move = 0; move < std::min(left(), 3); ++move) moves.push_back(move);
  }
  void play(int move) override {
    taken_[mover_] += move + 1;
    if (move != 1 && left() > 0) mover_ = 1 - mover_;
  }
  float outcome() const override { return mover_ == 0 ? 1 : -1; }
  void observe(int /*player*/, Row row) const override { row.get<std::int32_t>()[0] = left(); }
  void write_targets(int player, Row row) const override {
    row.get<float>()[0] = static_cast<float>(taken_[player]);
  }

 private:
  int left() const { return start_ - taken_[0] - taken_[1]; }

  int start_;
  std::array<int, 2> taken_{};
  int mover_ = 0;
};

// One agent with a continuous action, a random start and a time limit.
class Drift : public Game {
 public:
  explicit Drift(Options& /*options*/) {}

  GameSpec spec() const override {
    return {.max_steps = 20,
            .observations = {{"place", DType::kFloat32, {2}, -30, 30}},
            .actions = {{"push"}}};
  }
  void reset(std::uint64_t seed) override {
    place_ = Rng(seed).uniform();
    time_ = 0;
  }
  Status status() const override {
    if (std::abs(place_) > 3) return Status::kTerminated;
    return time_ == 20 ? Status::kTruncated : Status::kRunning;
  }
  void observe(int /*player*/, Row row) const override {
    row.get<float>()[0] = place_;
    row.get<float>()[1] = static_cast<float>(time_);
  }
  void step(std::span<const Action> actions, std::span<float> rewards) override {
    place_ += actions[0].reals[0];
    rewards[0] = 1;
    ++time_;
  }

 private:
  float place_ = 0;
  int time_ = 0;
};

// Real time: two players with frame skips of 2 and 3 give two orders each and a stance, and see the
// other only when near.
class Skirmish final : public Game {
 public:
  explicit Skirmish(Options& /*options*/) {}

  GameSpec spec() const override {
    return {.players = 2,
            .max_steps = 30,
            .observations = {{"own", DType::kInt32, {1}}, {"other", DType::kInt32, {1}}},
            .actions = {{"orders", 3, 2}, {"stance", 2}},
            .chance = false};
  }
  void reset(std::uint64_t /*seed*/) override {
    places_ = {0, 6};
    tick_ = 0;
  }
  Status status() const override { return tick_ >= 30 ? Status::kTruncated : Status::kRunning; }
  PlayerSet acting() const override { return (tick_ % 2 == 0 ? 1 : 0) | (tick_ % 3 == 0 ? 2 : 0); }
  void observe(int player, Row row) const override {
    row.get<std::int32_t>(0)[0] = places_[player];
    row.get<std::int32_t>(1)[0] = std::abs(places_[0] - places_[1]) < 4 ? places_[1 - player] : -99;
  }
  void write_mask(int player, std::span<std::uint8_t> mask) const override {
    std::ranges::fill(mask, 1);
    mask[0] = places_[player] > 0;
  }
  void step(std::span<const Action> actions, std::span<float> /*rewards*/) override {
    for (int player = 0; player < 2; ++player) {
      if ((acting() >> player & 1) != 0) places_[player] += actions[player].choices[0] - 1;
    }
    for (++tick_; acting() == 0;) ++tick_;
  }

 private:
  std::array<int, 2> places_{};
  int tick_ = 0;
};

}  // namespace elf
