#include "games/rts/paths.h"

#include <utility>

namespace elf::rts {
namespace {

// Cells with three whole rows to a word, so that a step left or right stays within its word.
class Rows {
 public:
  explicit Rows(int cell) { words_[cell / kBits] = std::uint64_t{1} << cell % kBits; }
  explicit Rows(CellSet cells) {
    for (std::uint64_t& word : words_) {
      word = (cells & CellSet(kAll)).to_ullong();
      cells >>= kBits;
    }
  }

  bool operator[](int cell) const { return (words_[cell / kBits] >> cell % kBits & 1) != 0; }

  // One step of a flood: they become their neighbours in `open`, and take those out of it.
  // Returns whether there are any.
  bool spread(Rows& open) {
    std::uint64_t above = 0;
    std::uint64_t any = 0;
#pragma GCC unroll 8
    for (int n = 0; n < kWords; ++n) {
      const std::uint64_t own = words_[n];
      const std::uint64_t below = n + 1 < kWords ? words_[n + 1] : 0;
      const std::uint64_t across = (own << 1 & ~kFirstColumn) | (own & ~kFirstColumn) >> 1;
      const std::uint64_t along =
          own << kSide | own >> kSide | above >> 2 * kSide | below << 2 * kSide;
      any |= words_[n] = (across | along) & open.words_[n];
      open.words_[n] ^= words_[n];
      above = own;
    }
    return any != 0;
  }

  CellSet cells() const {
    CellSet cells;
    for (int n = kWords; n-- > 0;) (cells <<= kBits) |= words_[n];
    return cells;
  }

 private:
  static constexpr int kBits = 3 * kSide;
  static constexpr int kWords = (kCells + kBits - 1) / kBits;
  static constexpr std::uint64_t kAll = (std::uint64_t{1} << kBits) - 1;
  static constexpr std::uint64_t kFirstColumn = kAll / ((1 << kSide) - 1);

  std::array<std::uint64_t, kWords> words_{};
};

int steps_apart(int a, int b) {
  return std::abs(a % kSide - b % kSide) + std::abs(a / kSide - b / kSide);
}

}  // namespace

FlatList<int, kCells> find_path(const CellSet& blocked, int start, int goal, int most_detour) {
  FlatList<Rows, kCells> rings;  // By the steps from the goal.
  FlatList<int, kCells> path;
  Rows open((~blocked).set(start).reset(goal));
  for (Rows ring(goal); !ring[start];) {
    rings.push_back(ring);
    if (!ring.spread(open)) return path;
  }
  for (int cell = start; !rings.empty() && path.size() <= steps_apart(start, cell) + most_detour;
       rings.pop_back()) {
    std::pair best(kAnywhere, 0);
    for_each_neighbour(cell, [&](int next) {
      if (rings[rings.size() - 1][next])
        best = std::min(best, {squared_distance(centre_of(next), centre_of(goal)), next});
    });
    cell = path.push_back(best.second);
  }
  return path;
}

CellSet cells_at(const CellSet& blocked, const CellSet& sources, int steps) {
  Rows ring(sources);
  for (Rows open(~(blocked | sources)); steps > 0; --steps) ring.spread(open);
  return ring.cells();
}

}  // namespace elf::rts
