#pragma once

#include <memory>
#include <vector>

#include "collectors/frames.h"
#include "collectors/history.h"

namespace elf {

// Sends the new frames of a set of games down each route in turn, and then steps the games.
class GameActor final : public Actor {
 public:
  GameActor(std::shared_ptr<const FramePlan> plan, std::unique_ptr<GameSet> games, int first_game,
            int count, const GameRun& run);

  int games() const override { return games_; }
  Request advance() override;
  void write(const Slice& slice) override;
  std::string name_of_row(int offset) const override {
    return name_of(seats_[requested_ + offset]);
  }
  void check(const Slice& slice) const override;
  void read(const Slice& slice) override;

 private:
  using Route = FramePlan::Route;

  // Of one route.
  struct Progress {
    std::vector<std::int64_t> window_starts;  // By seat: the first frame of its next row.
    int rows_before_pause = 0;
  };

  const Route& route() const { return plan_->routes[route_]; }
  std::span<const int> seats_of(const Slice& slice) const {
    return std::span(seats_).subspan(requested_ + slice.offset, slice.count);
  }
  std::string name_of(int seat) const;
  void select_rows();
  void select_last_rows();
  Request request_rows();
  void check_key(const Slice& slice, std::size_t reply, std::span<const int> seats, int row) const;

  std::shared_ptr<const FramePlan> plan_;
  int games_;
  Frames frames_;
  History history_;
  std::vector<Progress> progress_;
  bool playing_ = true;

  // The rows for the current route. The request in flight begins at `requested_`.
  std::size_t route_;
  std::vector<int> seats_;
  std::vector<History::Window> windows_;  // Only with a history.
  std::size_t requested_ = 0;
  std::size_t request_end_ = 0;
};

}  // namespace elf
