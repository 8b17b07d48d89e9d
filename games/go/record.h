#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "games/go/position.h"

namespace elf::go {

// The main line of a game.
struct Record {
  static constexpr int kMaxSteps = 10'000;

  struct Step {
    void apply(Position& position) const;

    std::vector<Move> setup{};
    std::optional<Color> mover{};  // After the set-up.
    std::optional<Move> move{};
    std::string comment{};  // On the position after it.
  };

  // Keeps only what comes before the move of that number, counted from 0, and whose turn that is.
  void cut_before(int move);
  Position last_position() const;

  // Black's lead by the result. A win without a count is taken as one by the board's size. A game
  // that was lost on time or forfeited has none, since it says nothing about the board.
  std::optional<float> score() const;

  int size = kMaxSize;
  float komi = 0;
  int handicap = 0;
  std::string black{};
  std::string white{};
  std::string result{};
  std::vector<Step> steps{};
  std::string comment{};  // From before the first step.
  std::string charset{};  // Of all this text, if the file names one.
};

// The record of a game that starts at `position`.
Record record_from(const Position& position);

}  // namespace elf::go
