// Tic-tac-toe: the first with three marks in a line wins. The cells are named 1 to 9, by rows.

#include "elf_core/registry.h"

namespace {

// Bit c of a set of marks stands for cell c, so each octal digit is a row.
constexpr std::array kLines = {0007, 0070, 0700, 0111, 0222, 0444, 0421, 0124};

class Rules final : public elf::TurnGameOf<Rules> {
 public:
  explicit Rules(elf::Options& /*options*/) {}

  elf::GameSpec spec() const override {
    return {.players = 2,
            .max_steps = 9,
            .observations = {{"board", elf::DType::kUint8, {2, 3, 3}, 0, 1}},
            .actions = {{"cell", 9}},
            .board = {3, 3},
            .symmetries = elf::square_symmetries(3)};
  }

  void reset(std::uint64_t /*seed*/) override {
    marks_ = {};
    moves_ = 0;
  }

  elf::Status status() const override {
    return moves_ == 9 || outcome() != 0 ? elf::Status::kTerminated : elf::Status::kRunning;
  }

  int mover() const override { return moves_ % 2; }

  void add_legal_moves(std::vector<int>& moves) const override {
    for (int cell = 0; cell < 9; ++cell) {
      if (!has(0, cell) && !has(1, cell)) moves.push_back(cell);
    }
  }

  void play(int cell) override { marks_[moves_++ % 2] |= 1 << cell; }

  // For player 0.
  float outcome() const override { return has_line(0) ? 1.0F : has_line(1) ? -1.0F : 0.0F; }

  // The player's own marks, and then the other's.
  void observe(int player, elf::Row row) const override {
    const auto planes = row.get<std::uint8_t>();
    for (int cell = 0; cell < 9; ++cell) {
      planes[cell] = has(player, cell);
      planes[9 + cell] = has(1 - player, cell);
    }
  }

  std::string text() const override {
    std::string rows;
    for (int cell = 0; cell < 9; ++cell) rows += {mark(cell, '.'), cell % 3 == 2 ? '\n' : ' '};
    return rows;
  }

  elf::Picture picture(int /*viewer*/) const override {
    elf::Picture board = elf::Picture::grid(3, 3);  // A click on a cell makes its move.
    board.sides = {{"X"}, {"O"}};
    for (auto [cell, at] : board.spots) board.label(at.x + 0.5, at.y + 0.5, 0.6, {mark(cell, ' ')});
    return board;
  }

 private:
  bool has(int player, int cell) const { return (marks_[player] >> cell & 1) != 0; }
  char mark(int cell, char none) const { return has(0, cell) ? 'X' : has(1, cell) ? 'O' : none; }
  bool has_line(int player) const {
    return std::ranges::any_of(kLines, [&](int line) { return (marks_[player] & line) == line; });
  }

  std::array<int, 2> marks_{};
  int moves_ = 0;
};

const elf::Registration<Rules> kRegistration("tictactoe", "Three in a row");

}  // namespace
