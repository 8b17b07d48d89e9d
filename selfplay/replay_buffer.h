#pragma once

#include <cstdint>
#include <mutex>

#include "selfplay/episode.h"

namespace elf {

// The newest training positions of self-play, in a ring that grows up to its capacity.
// Thread-safe.
//
// A row holds the game's observations, then "legal", "policy" and "value", then the game's own
// targets, all from the view of the player to move. A policy of all zeros teaches nothing: in a
// lost position, no move is better than another.
class ReplayBuffer {
 public:
  // A value target is `search_share` of the position's search value, and the rest the next
  // position's target: 0 gives the outcome alone.
  ReplayBuffer(GameType type, std::int64_t capacity, float search_share);

  void add(const Episode& episode);
  // A move from a record, with the value for player 0, or NaN. The game's targets stay zero.
  void add_example(const TurnGame& position, int move, float value);
  void count_game(float outcome);

  // Rows drawn evenly from the newest `window`, each under a random symmetry.
  Table sample(std::int64_t rows, std::int64_t window, std::uint64_t seed) const;

  struct Totals {
    std::int64_t positions = 0;  // Ever added.
    std::int64_t games = 0;
    double first_player_return = 0;  // Summed over the games.
  };
  Totals totals() const;

  const std::vector<TensorSpec>& specs() const { return specs_; }
  // A copy of the newest `rows` rows at most, oldest first.
  Table newest(std::int64_t rows) const;
  // Replaces the contents with what `newest` and `totals` once returned.
  void restore(const Table& rows, const Totals& totals);

 private:
  // Writes the observations and the mask, and returns the row from the mask on.
  Row write_position(const TurnGame& position, Row row) const;

  // All need the mutex.
  void push(Row row);
  Row newest_row(std::int64_t age) const { return ring_.row((written_ - 1 - age) % ring_.rows()); }
  std::int64_t size() const { return std::min(written_, ring_.rows()); }

  GameType type_;
  std::vector<TensorSpec> specs_;
  std::int64_t capacity_;
  float search_share_;
  std::size_t legal_key_;  // The policy, the value and the game's targets follow it.

  mutable std::mutex mutex_;
  Table ring_;
  std::int64_t written_ = 0;
  Totals totals_;
};

}  // namespace elf
