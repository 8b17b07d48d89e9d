#pragma once

#include <cstdint>
#include <mutex>

#include "selfplay/episode.h"

namespace elf {

// A training position holds the game's observations, then "legal", "policy" and "value", then the
// game's own targets, all from the view of the player to move. A policy of all zeros teaches
// nothing: in a lost position, no move is better than another.
std::vector<TensorSpec> position_specs(const GameSpec& spec);

// What a game of self-play teaches. A value target is `search_share` of the position's search
// value, and the rest the next position's target: 0 gives the outcome alone.
Table positions_of(const GameType& type, const Episode& episode, float search_share);

// The newest training positions, in a ring that grows up to its capacity. Thread-safe.
class ReplayBuffer {
 public:
  struct Totals {
    std::int64_t positions = 0;  // Ever added.
    std::int64_t games = 0;
    double first_player_return = 0;  // Summed over the games.
  };

  ReplayBuffer(GameType type, std::int64_t capacity);

  // Adds the rows, and `more` to the totals. With what `newest` and `totals` once returned, this
  // restores a new buffer.
  void add(const Table& rows, const Totals& more);
  // A move from a record, with the value for player 0, or NaN. The game's targets stay zero.
  void add_example(const TurnGame& position, int move, float value);
  void count_game(float outcome);

  // Rows drawn evenly from the newest `window`, each under a random symmetry. The seed's first
  // `skipped` draws are passed over, so that several learners can each take a part of one batch.
  Table sample(std::int64_t rows, std::int64_t window, std::uint64_t seed,
               std::int64_t skipped = 0) const;

  Totals totals() const;

  const std::vector<TensorSpec>& specs() const { return specs_; }
  // A copy of the newest `rows` rows at most, oldest first.
  Table newest(std::int64_t rows) const;

 private:
  // All need the mutex.
  void push(Row row);
  Row newest_row(std::int64_t age) const { return ring_.row((written_ - 1 - age) % ring_.rows()); }
  std::int64_t size() const { return std::min(written_, ring_.rows()); }

  GameType type_;
  std::vector<TensorSpec> specs_;
  std::int64_t capacity_;
  std::size_t legal_key_;  // The policy, the value and the game's targets follow it.

  mutable std::mutex mutex_;
  Table ring_;
  std::int64_t written_ = 0;
  Totals totals_;
};

}  // namespace elf
