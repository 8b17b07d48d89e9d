#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "selfplay/episode.h"

namespace elf {

// When a game of self-play is hopeless. The threshold follows the games that are played out: it is
// the highest at which only a given share of them would have been resigned by a player who went on
// to win or draw. Thread-safe.
class Resignation {
 public:
  Resignation(float played_out_share, float mistaken_share);

  // Whether a new game is one of those that nobody may resign.
  bool plays_out(Rng& rng) const { return rng.uniform() < played_out_share_; }
  // Whether the player who made the last decision gives up.
  bool resigns(const Episode& episode) const;
  void learn_from(const Episode& played_out);

  // Below -1 until enough games have been played out.
  float threshold() const { return threshold_; }

 private:
  static constexpr float kNever = -2;

  float played_out_share_;
  float mistaken_share_;
  std::atomic<float> threshold_ = kNever;

  std::mutex mutex_;
  std::vector<float> lows_;  // A ring: each game's lowest hope of a player who did not lose.
  std::int64_t games_ = 0;
};

}  // namespace elf
