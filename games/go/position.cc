#include "games/go/position.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf::go {
namespace {

constexpr std::string_view kLetters = "ABCDEFGHJKLMNOPQRST";

}  // namespace

Position::Position(int size, float komi) : board_(size), komi_(komi) { remember(); }

void Position::resume(Color color) {
  passes_ = color == mover_ ? std::min(passes_, 1) : 0;
  mover_ = color;
}

void Position::remember() {
  const std::uint64_t hash = history_.emplace_back(board_.hash());
  filter_[hash % kFilterBits] = filter_[(hash >> 32) % kFilterBits] = true;
}

bool Position::repeats(Move move) const {
  const std::uint64_t hash = board_.hash_after(move.point, move.color);
  return (int{filter_[hash % kFilterBits]} & int{filter_[(hash >> 32) % kFilterBits]}) != 0 &&
         std::ranges::find(history_ | std::views::reverse, hash) != history_.rend();
}

bool Position::is_legal(Move move) const {
  return move.point == kPass || (board_.at(move.point) == kEmpty &&
                                 !board_.is_suicide(move.point, move.color) && !repeats(move));
}

std::uint32_t Position::legal_columns(int row) const {
  std::uint32_t legal = board_.empties().row(row);
  for_each_bit(legal & ~board_.empties().beside(row), [&](int column) {
    legal ^= std::uint32_t{board_.is_suicide(point_at(row, column), mover_)} << column;
  });
  for_each_bit(legal & once_held_[mover_].row(row), [&](int column) {
    legal ^= std::uint32_t{repeats({mover_, point_at(row, column)})} << column;
  });
  return legal;
}

void Position::play(Move move) {
  mover_ = other(move.color);
  for (int age = kRecentMoves - 1; age > 0; --age) recent_[age] = recent_[age - 1];
  recent_[0] = move.point;
  passes_ = move.point == kPass ? passes_ + 1 : 0;
  if (move.point == kPass) return;
  board_.play(move.point, move.color);
  once_held_[move.color].insert(move.point);
  remember();
}

void Position::set_up(std::span<const Move> stones) {
  std::array<Color, kPoints> colors;
  for (Point point = 0; point < kPoints; ++point) colors[point] = board_.at(point);
  for (const auto [color, point] : stones) colors[point] = color;
  Position fresh(size(), komi_);
  for (Point point = 0; point < kPoints; ++point) {
    if (colors[point] >= kEmpty) continue;
    fresh.board_.play(point, colors[point]);
    fresh.once_held_[colors[point]].insert(point);
  }
  for (Point point = 0; point < kPoints; ++point) {
    if (colors[point] >= kEmpty) continue;
    require(fresh.board_.at(point) == colors[point] && fresh.board_.liberties(point) > 0,
            "the stone at {} would have no liberty", point_name(point));
  }
  fresh.remember();
  fresh.mover_ = mover_;
  *this = std::move(fresh);
}

float Position::score() const {
  const std::vector<std::int8_t> owners = board_.owners();
  return static_cast<float>(std::reduce(owners.begin(), owners.end(), 0)) - komi_;
}

std::string Position::text() const {
  std::string picture;
  for (int row = size() - 1; row >= 0; --row) {
    picture += fmt::format("{:2}", row + 1);
    for (int column = 0; column < size(); ++column) {
      picture += {' ', "XO."[board_.at(point_at(row, column))]};
    }
    picture += '\n';
  }
  picture += "  ";
  for (const char letter : kLetters.substr(0, size())) picture += {' ', letter};
  return picture + '\n';
}

std::string point_name(Point point) {
  return point == kPass ? "pass"
                        : fmt::format("{}{}", kLetters[column_of(point)], row_of(point) + 1);
}

std::optional<Point> parse_point(std::string_view name, int size) {
  if (lower_case(name) == "pass") return kPass;
  int row = 0;
  if (name.empty() || !parse_number(name.substr(1), row) || row < 1 || row > size) return {};
  const std::size_t column = lower_case(kLetters.substr(0, size)).find(lower_case(name)[0]);
  if (column == std::string::npos) return {};
  return point_at(row - 1, static_cast<int>(column));
}

int most_fixed_handicap(int size) { return size < 7 ? 0 : size == 7 || size % 2 == 0 ? 4 : 9; }

std::vector<Move> handicap_stones(int size, int count) {
  const int most = most_fixed_handicap(size);
  require(most > 0, "a board of size {} has no fixed handicap", size);
  require_range(fmt::format("the handicap on size {}", size), count, 2, most);
  const int low = size >= 12 ? 3 : 2;
  const int high = size - 1 - low;
  const int middle = size / 2;
  std::vector<Move> stones;
  for (const Point point : {point_at(low, low), point_at(high, high), point_at(high, low),
                            point_at(low, high), point_at(middle, low), point_at(middle, high),
                            point_at(low, middle), point_at(high, middle)}) {
    stones.push_back({kBlack, point});
  }
  stones.resize(count);
  if (count >= 5 && count % 2 == 1) stones.back() = {kBlack, point_at(middle, middle)};
  return stones;
}

std::string score_text(float score) {
  return score == 0 ? "0" : fmt::format("{}+{:g}", score > 0 ? 'B' : 'W', std::abs(score));
}

}  // namespace elf::go
