#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "collectors/channel.h"
#include "selfplay/episode.h"

namespace elf {

// Finished games of self-play on their way to a learner, as rows for its replay buffer. Games wait
// while it is full, so a learner that is slow or gone costs no memory. Thread-safe.
class Outbox {
 public:
  struct Parcel {
    Table positions;
    std::vector<std::uint64_t> seeds;  // One for each game.
    double first_player_return;        // Summed over the games.
  };

  // It is full once its positions take `most_bytes`. `search_share` is as for `positions_of`.
  Outbox(GameType type, float search_share, std::int64_t most_bytes);

  // Waits for room. A game that ends after `close` is dropped.
  void add(const Episode& episode);
  // Waits until it is full or the time is up, and empties it.
  Parcel take(Seconds timeout);
  void close();

 private:
  struct Finished {
    Table positions;
    std::uint64_t seed;
    float outcome;
  };

  bool full() const { return rows_ >= most_rows_; }

  GameType type_;
  float search_share_;
  std::vector<TensorSpec> specs_;
  std::int64_t most_rows_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Finished> games_;
  std::int64_t rows_ = 0;  // A game without positions counts as one.
  bool closed_ = false;
};

}  // namespace elf
