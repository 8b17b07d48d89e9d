#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace elf::go {

inline constexpr int kMinSize = 5;
inline constexpr int kMaxSize = 19;

enum Color : std::uint8_t { kBlack, kWhite, kEmpty, kEdge };  // A player's number is its colour.
constexpr Color other(Color color) { return static_cast<Color>(color ^ 1); }

// A point is an index into a grid whose border is kEdge, so that each has four neighbours. Row 0
// is at the bottom. One column of border serves both sides.
using Point = int;
inline constexpr int kStride = kMaxSize + 1;
inline constexpr int kPoints = kStride * (kMaxSize + 2);
inline constexpr Point kPass = 0;

constexpr Point point_at(int row, int column) { return (row + 1) * kStride + column; }
constexpr int row_of(Point point) { return point / kStride - 1; }
constexpr int column_of(Point point) { return point % kStride; }
constexpr std::array<Point, 4> around(Point point) {
  return {point - kStride, point - 1, point + 1, point + kStride};
}

struct Move {
  Color color = kBlack;
  Point point = kPass;

  bool operator==(const Move&) const = default;
};

// A bit for each point, and a word for each row of the grid.
class PointSet {
 public:
  void insert(Point point) { rows_[point / kStride] |= bit(point); }
  void erase(Point point) { rows_[point / kStride] &= ~bit(point); }
  bool contains(Point point) const { return (rows_[point / kStride] & bit(point)) != 0; }

  std::uint32_t row(int index) const { return rows_[index + 1]; }
  // The columns of a row that lie beside a member.
  std::uint32_t beside(int index) const {
    return row(index - 1) | row(index) << 1 | row(index) >> 1 | row(index + 1);
  }

 private:
  static std::uint32_t bit(Point point) { return 1U << column_of(point); }

  std::array<std::uint32_t, kMaxSize + 2> rows_{};
};

template <class Visit>
void for_each_bit(std::uint32_t bits, const Visit& visit) {
  for (; bits != 0; bits &= bits - 1) visit(std::countr_zero(bits));
}

// The stones, in chains whose liberties are counted as they change. It knows no history.
class Board {
 public:
  explicit Board(int size);

  int size() const { return size_; }
  Color at(Point point) const { return colors_[point]; }
  const PointSet& empties() const { return empties_; }
  std::uint64_t hash() const { return hash_; }  // 0 for the empty board.
  std::vector<Move> all_stones() const;

  // Of the chain that holds a stone.
  int liberties(Point stone) const { return liberties_[heads_[stone]]; }
  int stones(Point stone) const { return stones_[heads_[stone]]; }
  template <class Visit>
  void for_each_stone(Point stone, const Visit& visit) const {
    Point next = stone;
    do {
      visit(next);
      next = nexts_[next];
    } while (next != stone);
  }

  // These ask about a stone on an empty point.
  bool is_suicide(Point point, Color color) const;
  // Whether it captures nothing, and leaves its chain one liberty at most.
  bool is_self_atari(Point point, Color color) const;
  std::uint64_t hash_after(Point point, Color color) const;

  // The point is empty. Takes off the other colour's chains that lose their last liberty.
  void play(Point point, Color color);

  // By Tromp and Taylor's rule, for each point by rows: 1 for black, -1 for white, 0 for neither.
  std::vector<std::int8_t> owners() const;

 private:
  // Calls `visit` once with the head of each chain beside a point.
  template <class Visit>
  void for_each_chain_beside(Point point, const Visit& visit) const;
  bool touches(Point point, Point head) const;
  void join(Point first_head, Point second_head);
  void capture(Point head);

  int size_;
  std::uint64_t hash_ = 0;
  PointSet empties_;
  std::array<Color, kPoints> colors_;
  std::array<std::uint16_t, kPoints> heads_{};  // A stone that stands for the chain; otherwise 0.
  std::array<std::uint16_t, kPoints> nexts_{};  // A chain is a ring.
  std::array<std::uint16_t, kPoints> liberties_{};  // By head.
  std::array<std::uint16_t, kPoints> stones_{};     // By head.
};

}  // namespace elf::go
