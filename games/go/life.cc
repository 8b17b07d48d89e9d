#include "games/go/life.h"

#include <algorithm>

#include "elf_core/random.h"

namespace elf::go {
namespace {

constexpr int kPlayouts = 400;

bool is_eye(const Board& board, Move move) {
  for (const Point next : around(move.point)) {
    if (board.at(next) == kEdge) continue;
    if (board.at(next) != move.color || board.liberties(next) == 1) return false;
  }
  int hostile = 0;
  bool on_edge = false;
  for (const int step : {-kStride - 1, -kStride + 1, kStride - 1, kStride + 1}) {
    const Color corner = move.point + step < 0 ? kEdge : board.at(move.point + step);
    hostile += int{corner == other(move.color)};
    on_edge = on_edge || corner == kEdge;
  }
  return hostile + int{on_edge} < 2;
}

// Whether the capture of the move's chain would leave room for one eye only.
bool makes_killing_shape(const Board& board, Move move) {
  constexpr int kLargest = 5;
  std::vector<Point> stones = {move.point};
  for (const Point next : around(move.point)) {
    if (board.at(next) != move.color || std::ranges::count(stones, next) > 0) continue;
    if (std::ssize(stones) + board.stones(next) > kLargest) return false;
    board.for_each_stone(next, [&](Point stone) { stones.push_back(stone); });
  }
  const auto holds = [&](Point point) { return std::ranges::count(stones, point) > 0; };
  return std::ranges::any_of(stones, [&](Point stone) {
    const bool touches_all = std::ranges::count_if(around(stone), holds) + 1 == std::ssize(stones);
    return touches_all ||
           (holds(stone + 1) && holds(stone + kStride) && holds(stone + kStride + 1));
  });
}

void add_empty_neighbours(const Board& board, Point point, std::vector<Point>& points) {
  for (const Point next : around(point)) {
    if (board.at(next) == kEmpty) points.push_back(next);
  }
}

// Points that answer a move: they capture it, or lead out of an atari that it gave.
void add_replies(const Board& board, Point last, std::vector<Point>& points) {
  const auto add_liberties = [&](Point chain) {
    if (board.at(chain) >= kEmpty || board.liberties(chain) > 1) return;
    board.for_each_stone(chain, [&](Point stone) { add_empty_neighbours(board, stone, points); });
  };
  add_liberties(last);
  for (const Point next : around(last)) add_liberties(next);
}

Point draw_sensible(const Position& position, std::vector<Point>& points, Rng& rng) {
  while (!points.empty()) {
    std::swap(points[rng.below(points.size())], points.back());
    const Move move{position.mover(), points.back()};
    points.pop_back();
    if (position.is_legal(move) && is_sensible(position.board(), move)) return move.point;
  }
  return kPass;
}

}  // namespace

void play_out(Position& position, Rng& rng) {
  const Board& board = position.board();
  std::vector<Point> points;
  for (int count = 0; position.passes() < 2 && count < 3 * kPoints; ++count) {
    points.clear();
    const Point last = position.recent()[0];
    if (last != kPass) add_replies(board, last, points);
    Point point = draw_sensible(position, points, rng);
    if (point == kPass && last != kPass && rng.below(2) == 0) {
      add_empty_neighbours(board, last, points);  // Where a defender would often answer.
      point = draw_sensible(position, points, rng);
    }
    for (int row = 0; point == kPass && row < board.size(); ++row) {
      for_each_bit(board.empties().row(row), [&](int x) { points.push_back(point_at(row, x)); });
    }
    if (point == kPass) point = draw_sensible(position, points, rng);
    position.play({position.mover(), point});
  }
}

bool is_sensible(const Board& board, Move move) {
  return !is_eye(board, move) &&
         (!board.is_self_atari(move.point, move.color) || makes_killing_shape(board, move));
}

std::array<Life, kPoints> judge_life(const Position& position) {
  // By point, over the playouts: black's ownership, and how often it lay beside a neutral point.
  std::array<int, kPoints> owned{};
  std::array<int, kPoints> shared{};
  Rng rng(position.board().hash());
  for (int playout = 0; playout < kPlayouts; ++playout) {
    Position end = position;
    end.resume(static_cast<Color>(playout % 2));
    play_out(end, rng);
    const std::vector<std::int8_t> owners = end.board().owners();
    PointSet in_seki;
    for (int index = 0; index < std::ssize(owners); ++index) {
      owned[end.point_of(index)] += owners[index];
      for (const Point next : around(end.point_of(index))) {
        if (owners[index] != 0 || end.board().at(next) >= kEmpty) continue;
        end.board().for_each_stone(next, [&](Point stone) { in_seki.insert(stone); });
      }
    }
    for (Point point = 0; point < kPoints; ++point) shared[point] += int{in_seki.contains(point)};
  }

  std::array<Life, kPoints> lives{};
  for (Point point = 0; point < kPoints; ++point) {
    const Color color = position.board().at(point);
    if (color >= kEmpty || lives[point] != Life::kNoStone) continue;
    const int kept = color == kBlack ? owned[point] : -owned[point];
    Life life = 2 * shared[point] > kPlayouts ? Life::kSeki : Life::kAlive;
    if (4 * kept < -kPlayouts) life = Life::kDead;
    position.board().for_each_stone(point, [&](Point stone) { lives[stone] = life; });
  }
  return lives;
}

float final_score(const Position& position) {
  const std::array<Life, kPoints> lives = judge_life(position);
  std::vector<Move> gaps;
  for (Point point = 0; point < kPoints; ++point) {
    if (lives[point] == Life::kDead) gaps.push_back({kEmpty, point});
  }
  Position cleared = position;
  cleared.set_up(gaps);
  return cleared.score();
}

}  // namespace elf::go
