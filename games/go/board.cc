#include "games/go/board.h"

#include <algorithm>

#include "elf_core/error.h"
#include "elf_core/random.h"

namespace elf::go {
namespace {

constexpr auto kStoneHashes = [] {
  std::array<std::array<std::uint64_t, 2>, kPoints> hashes{};
  std::uint64_t count = 0;
  for (auto& pair : hashes) {
    for (std::uint64_t& hash : pair) hash = Rng::mix(Rng::mix(++count));
  }
  return hashes;
}();

}  // namespace

Board::Board(int size) : size_(size) {
  require_range("the board's size", size, kMinSize, kMaxSize);
  colors_.fill(kEdge);
  for (int row = 0; row < size; ++row) {
    for (int column = 0; column < size; ++column) {
      colors_[point_at(row, column)] = kEmpty;
      empties_.insert(point_at(row, column));
    }
  }
}

template <class Visit>
void Board::for_each_chain_beside(Point point, const Visit& visit) const {
  const Point a = heads_[point - kStride];
  const Point b = heads_[point - 1];
  const Point c = heads_[point + 1];
  const Point d = heads_[point + kStride];
  if (a != 0) visit(a);
  if (b != 0 && b != a) visit(b);
  if (c != 0 && c != a && c != b) visit(c);
  if (d != 0 && d != a && d != b && d != c) visit(d);
}

std::vector<Move> Board::all_stones() const {
  std::vector<Move> found;
  for (Point point = 0; point < kPoints; ++point) {
    if (colors_[point] < kEmpty) found.push_back({colors_[point], point});
  }
  return found;
}

bool Board::touches(Point point, Point head) const {
  int count = 0;
  for (const Point next : around(point)) count += int{Point{heads_[next]} == head};
  return count > 0;
}

// Without branches, which random play could not predict.
bool Board::is_suicide(Point point, Color color) const {
  int lives = 0;
  for (const Point next : around(point)) {
    const Color there = colors_[next];
    const bool in_atari = liberties(next) == 1;
    lives += int{there == kEmpty} + int{there == (in_atari ? other(color) : color)};
  }
  return lives == 0;
}

bool Board::is_self_atari(Point point, Color color) const {
  Point liberty = 0;
  bool has_two = false;
  const auto note = [&](Point next) {
    if (colors_[next] != kEmpty || next == point) return;
    has_two = has_two || (liberty != 0 && liberty != next);
    liberty = next;
  };
  for (const Point next : around(point)) {
    note(next);
    if (colors_[next] == color ? liberties(next) > 2 : liberties(next) == 1) return false;
  }
  for (const Point next : around(point)) {
    if (has_two || colors_[next] != color || liberties(next) != 2) continue;
    for_each_stone(next, [&](Point stone) { std::ranges::for_each(around(stone), note); });
  }
  return !has_two;
}

std::uint64_t Board::hash_after(Point point, Color color) const {
  std::uint64_t hash = hash_ ^ kStoneHashes[point][color];
  int in_atari = 0;
  for (const Point next : around(point)) in_atari += int{liberties(next) == 1};
  if (in_atari == 0) return hash;
  for_each_chain_beside(point, [&](Point head) {
    if (colors_[head] == color || liberties_[head] != 1) return;
    for_each_stone(head, [&](Point stone) { hash ^= kStoneHashes[stone][other(color)]; });
  });
  return hash;
}

void Board::play(Point point, Color color) {
  for_each_chain_beside(point, [&](Point head) { --liberties_[head]; });
  colors_[point] = color;
  hash_ ^= kStoneHashes[point][color];
  empties_.erase(point);
  heads_[point] = nexts_[point] = static_cast<std::uint16_t>(point);
  stones_[point] = 1;
  liberties_[point] = 0;
  for (const Point next : around(point)) liberties_[point] += int{colors_[next] == kEmpty};
  for (const Point next : around(point)) {
    if (colors_[next] == color && heads_[next] != heads_[point]) {
      join(heads_[next], heads_[point]);
    } else if (colors_[next] == other(color) && liberties(next) == 0) {
      capture(heads_[next]);
    }
  }
}

// Only the smaller chain is walked. Each of its liberties counts unless the larger has it already.
void Board::join(Point first_head, Point second_head) {
  const bool first_is_larger = stones_[first_head] >= stones_[second_head];
  const Point larger = first_is_larger ? first_head : second_head;
  const Point smaller = first_is_larger ? second_head : first_head;
  for_each_stone(smaller, [&](Point stone) {
    for (const Point next : around(stone)) {
      if (colors_[next] == kEmpty && !touches(next, larger)) ++liberties_[larger];
    }
    heads_[stone] = static_cast<std::uint16_t>(larger);
  });
  stones_[larger] += stones_[smaller];
  std::swap(nexts_[larger], nexts_[smaller]);
}

void Board::capture(Point head) {
  for_each_stone(head, [&](Point stone) {
    hash_ ^= kStoneHashes[stone][colors_[stone]];
    colors_[stone] = kEmpty;
    heads_[stone] = 0;
    empties_.insert(stone);
    for_each_chain_beside(stone, [&](Point neighbour) { ++liberties_[neighbour]; });
  });
}

std::vector<std::int8_t> Board::owners() const {
  // Each colour spreads from its stones over the empty points.
  std::array<PointSet, 2> reached;
  std::array<std::uint16_t, kPoints> stack;
  for (const Color color : {kBlack, kWhite}) {
    int count = 0;
    const auto reach = [&](Point point) {
      reached[color].insert(point);
      stack[count++] = static_cast<std::uint16_t>(point);
    };
    for (Point point = point_at(0, 0); point < point_at(size_, 0); ++point) {
      if (colors_[point] == color) reach(point);
    }
    while (count > 0) {
      for (const Point next : around(stack[--count])) {
        if (colors_[next] == kEmpty && !reached[color].contains(next)) reach(next);
      }
    }
  }
  std::vector<std::int8_t> result(static_cast<std::size_t>(size_) * size_);
  for (int cell = 0; cell < std::ssize(result); ++cell) {
    const Point point = point_at(cell / size_, cell % size_);
    result[cell] = static_cast<std::int8_t>(int{reached[kBlack].contains(point)} -
                                            int{reached[kWhite].contains(point)});
  }
  return result;
}

}  // namespace elf::go
