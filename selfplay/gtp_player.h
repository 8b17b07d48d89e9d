#pragma once

#include <deque>
#include <optional>
#include <string>

#include "collectors/event_loop.h"
#include "elf_core/error.h"
#include "elf_core/turn_game.h"
#include "selfplay/child_process.h"

namespace elf {

// What an outside engine did wrong.
class EngineFault : public Error {
 public:
  using Error::Error;
};

// A Go engine that speaks GTP, as a player. Commands queue up until it has to move.
class GtpPlayer {
 public:
  static constexpr int kResigns = -1;

  // It may take `patience` over each command.
  GtpPlayer(std::string command, Seconds patience);

  void start(const TurnGame& game);
  // Tells it a move that it did not choose, before `game` plays that.
  void tell(const TurnGame& game, int move);
  // Its legal move, or nothing if it still thinks after a short wait. After an EngineFault, the
  // next game has a new process.
  std::optional<int> choose(const TurnGame& game);

 private:
  // The answer to the first command in the queue, which then leaves it.
  std::optional<std::string> answer();
  std::optional<std::string> take_response();
  [[noreturn]] void fault(const std::string& cause);

  std::string command_;
  Seconds patience_;
  std::unique_ptr<ChildProcess> process_;
  std::deque<std::string> queue_;
  bool sent_ = false;  // Whether the first in the queue has been.
  Clock::time_point asked_at_;
  std::string received_;
};

}  // namespace elf
