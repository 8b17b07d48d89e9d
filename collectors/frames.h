#pragma once

#include <memory>
#include <vector>

#include "collectors/frame_plan.h"

namespace elf {

// A set of games, and the newest frame of each of its seats.
class Frames {
 public:
  // The games are numbered from `first_game`.
  Frames(const FramePlan& plan, std::unique_ptr<GameSet> games, int first_game, int count,
         const GameRun& run);

  // Steps the games with the actions in the table, or starts them. A game that was over begins its
  // next episode instead. Returns false once all have played their episodes.
  bool advance();

  // A row for each seat.
  const Table& table() const { return table_; }
  // The seats that have a new frame, in rising order.
  std::span<const int> due() const { return std::span(due_).first(due_count_); }
  // By seat: whether the frame's action counts.
  const std::vector<std::uint8_t>& acting() const { return acting_; }

 private:
  int first_seat(int game) const { return game * plan_.players; }
  void queue_start(int game, std::uint64_t seed);
  void retire(int game);
  void make_frames();

  const FramePlan& plan_;
  std::unique_ptr<GameSet> games_;
  int episode_limit_;
  int live_games_;
  bool started_ = false;
  Table table_;
  std::vector<std::uint8_t> acting_;
  std::vector<float> step_rewards_;
  std::vector<float> unreported_rewards_;
  std::vector<int> episodes_;  // Finished, by game.
  std::vector<int> ended_;
  std::vector<GameSet::Start> starts_;
  std::vector<int> due_;
  std::size_t due_count_ = 0;
};

}  // namespace elf
