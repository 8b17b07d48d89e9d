// Connect Four: two players drop stones into columns, and the first with four in a line wins.
// A move is a column, named from 1. The script `simple` wins at once if it can, and otherwise plays
// at random among the moves that do not let the other do so.

#include <array>
#include <cstdint>

#include "elf_core/registry.h"

namespace elf {
namespace {

// A bitboard gives each column eight bits, from the bottom up. The top bit of each stays empty,
// so that a shift never carries a line from one column into the next.
using Bitboard = std::uint64_t;
constexpr int kColumnBits = 8;
constexpr std::array kDirections = {1, kColumnBits - 1, kColumnBits, kColumnBits + 1};

// The first stone of each four in one direction.
Bitboard four_starts(Bitboard stones, int direction) {
  const Bitboard pairs = stones & (stones >> direction);
  return pairs & (pairs >> (2 * direction));
}

bool has_four(Bitboard stones) {
  Bitboard lines = 0;
  for (const int direction : kDirections) lines |= four_starts(stones, direction);
  return lines != 0;
}

Bitboard in_fours(Bitboard stones) {
  Bitboard lines = 0;
  for (const int direction : kDirections) {
    for (int step = 0; step < 4; ++step)
      lines |= four_starts(stones, direction) << step * direction;
  }
  return lines;
}

constexpr Bitboard cell(int row, int column) { return Bitboard{1} << (column * kColumnBits + row); }

class Connect4 final : public TurnGameOf<Connect4> {
 public:
  explicit Connect4(Options& options)
      : rows_(options.integer("rows", 6, 4, 7, "height of the board")),
        columns_(options.integer("columns", 7, 4, 8, "width of the board")) {}

  GameSpec spec() const override {
    Symmetry mirror;
    for (int column = columns_ - 1; column >= 0; --column) mirror.moves.push_back(column);
    for (int row = 0; row < rows_; ++row) {
      for (const int column : mirror.moves) mirror.cells.push_back(row * columns_ + column);
    }
    return {.players = 2,
            .max_steps = rows_ * columns_,
            .observations = {{"board", DType::kUint8, {4, rows_, columns_}, 0, 1}},
            .actions = {{"column", columns_}},
            .board = {rows_, columns_},
            .symmetries = {mirror},
            .scripts = {"simple"}};
  }

  void reset(std::uint64_t /*seed*/) override {
    movers_ = occupied_ = 0;
    moves_ = 0;
    won_ = false;
  }

  Status status() const override {
    return won_ || moves_ == rows_ * columns_ ? Status::kTerminated : Status::kRunning;
  }

  int mover() const override { return moves_ % 2; }

  void add_legal_moves(std::vector<int>& moves) const override {
    for (int column = 0; column < columns_; ++column) {
      if (is_open(column)) moves.push_back(column);
    }
  }

  void play(int column) override {
    const Bitboard stone = landing(column);
    won_ = has_four(movers_ | stone);
    movers_ ^= occupied_;
    occupied_ |= stone;
    ++moves_;
  }

  float outcome() const override {
    if (!won_) return 0;
    return mover() == 1 ? 1 : -1;
  }

  // Planes, bottom row first: the player's stones, the other's, ones, and the row's parity, on
  // which zugzwang turns.
  void observe(int player, Row row) const override {
    const Bitboard own = stones(player);
    const Bitboard other = own ^ occupied_;
    const int rows = rows_;
    const int columns = columns_;
    const std::ptrdiff_t plane = std::ptrdiff_t{rows} * columns;
    std::uint8_t* out = row.get<std::uint8_t>().data();
    for (int y = 0; y < rows; ++y) {
      for (int x = 0; x < columns; ++x, ++out) {
        out[0] = (own & cell(y, x)) != 0;
        out[plane] = (other & cell(y, x)) != 0;
        out[2 * plane] = 1;
        out[3 * plane] = y % 2;
      }
    }
  }

  void run_script(int /*script*/, int /*player*/, Rng& rng, Decision decision) const override {
    int best = -1;
    for (const int column : legal_moves()) {
      Connect4 next = *this;
      next.play(column);
      const int worth = next.won_ ? 2 : int{!next.can_win()};
      const int score = worth << 16 | rng.below(1 << 16);
      if (score > best) decision.choices[0] = column;
      best = std::max(best, score);
    }
  }

  std::string text() const override {
    std::string picture;
    for (int row = rows_ - 1; row >= 0; --row) {
      for (int column = 0; column < columns_; ++column) {
        const char stone = (stones(0) & cell(row, column)) != 0 ? 'X' : 'O';
        picture += (occupied_ & cell(row, column)) != 0 ? stone : '.';
      }
      picture += '\n';
    }
    return picture;
  }

  Picture picture(int /*viewer*/) const override {
    Picture picture{.frame = {-0.2, -0.9, columns_ + 0.4, rows_ + 1.1},
                    .background = 0x2457c5ff,
                    .sides = {{"Red", 0xf04f4aff}, {"Yellow", 0xffcf3fff}}};
    const Bitboard line = won_ ? in_fours(stones(1 - mover())) : 0;
    for (int column = 0; column < columns_; ++column) {
      const double x = column + 0.5;
      picture.spot(column, {x - 0.5, -0.9, 1, rows_ + 1.1});
      picture.label(x, -0.4, 0.34, move_name(column), 0xffffffb0);
      for (int row = 0; row < rows_; ++row) {
        const double y = rows_ - row - 0.5;
        picture.disc(x, y, 0.43, 0x132f70ff);
        if ((occupied_ & cell(row, column)) == 0) continue;
        picture.disc(x, y, 0.41, picture.sides[(stones(0) & cell(row, column)) != 0 ? 0 : 1].color);
        picture.ring(x, y, 0.31, 0.04, 0x00000020);
        if ((line & cell(row, column)) != 0) picture.ring(x, y, 0.44, 0.09, 0xffffffff);
      }
    }
    return picture;
  }

 private:
  bool is_open(int column) const { return (occupied_ & cell(rows_ - 1, column)) == 0; }
  // The sum carries up to the column's lowest empty cell.
  Bitboard landing(int column) const { return (occupied_ + cell(0, column)) & ~occupied_; }

  bool can_win() const {
    for (int column = 0; column < columns_; ++column) {
      if (is_open(column) && has_four(movers_ | landing(column))) return true;
    }
    return false;
  }

  Bitboard stones(int player) const { return player == mover() ? movers_ : movers_ ^ occupied_; }

  int rows_;
  int columns_;
  Bitboard movers_ = 0;  // The stones of the player to move.
  Bitboard occupied_ = 0;
  int moves_ = 0;
  bool won_ = false;  // By the player who moved last.
};

const Registration<Connect4> kRegistration("connect4", "Four in a row, with gravity");

}  // namespace
}  // namespace elf
