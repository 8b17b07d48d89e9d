#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "games/go/board.h"

namespace elf::go {

inline constexpr float kMaxKomi = 400;

// A board with its history, under positional superko and without suicide. Either colour may move
// at any time, as records and GTP need.
class Position {
 public:
  static constexpr int kRecentMoves = 4;

  Position(int size, float komi);

  const Board& board() const { return board_; }
  int size() const { return board_.size(); }
  float komi() const { return komi_; }
  Color mover() const { return mover_; }
  int passes() const { return passes_; }  // Since the last stone.
  // The newest first, and kPass where there were fewer.
  const std::array<Point, kRecentMoves>& recent() const { return recent_; }

  void set_komi(float komi) { komi_ = komi; }
  // Hands `color` the move, in a game that goes on even if both have passed.
  void resume(Color color);

  bool is_legal(Move move) const;
  // The columns of a row in which the mover may place a stone.
  std::uint32_t legal_columns(int row) const;

  // The move may repeat a position, but must be neither on a stone nor suicide.
  void play(Move move);
  // Puts down or, with kEmpty, takes off stones, and starts the history afresh. Throws if a chain
  // would have no liberty.
  void set_up(std::span<const Move> stones);

  // Black's area less white's and the komi, with every stone taken as alive.
  float score() const;

  // A game's moves are the points by rows, and then the pass.
  int index_of(Point point) const {
    return point == kPass ? size() * size() : row_of(point) * size() + column_of(point);
  }
  Point point_of(int index) const {
    return index == size() * size() ? kPass : point_at(index / size(), index % size());
  }

  std::string text() const;

 private:
  static constexpr std::size_t kFilterBits = 1 << 13;

  void remember();
  bool repeats(Move move) const;

  Board board_;
  float komi_;
  Color mover_ = kBlack;
  int passes_ = 0;
  std::array<Point, kRecentMoves> recent_{};

  // Two tests spare nearly every move the search of the history: it can repeat a position only
  // where its colour has stood before, and only if its hash passes a Bloom filter.
  std::vector<std::uint64_t> history_;
  std::array<PointSet, 2> once_held_;
  std::bitset<kFilterBits> filter_;
};

// As in GTP: "D4" or "pass". The letters leave out I.
std::string point_name(Point point);
std::optional<Point> parse_point(std::string_view name, int size);

// GTP's fixed placement, which has from 2 stones to the most for the size.
int most_fixed_handicap(int size);
std::vector<Move> handicap_stones(int size, int count);

// "B+3.5", "W+0.5" or "0".
std::string score_text(float score);

}  // namespace elf::go
