#include "elf_core/conformance.h"
#include "elf_core/perft.h"
#include "tests/support.h"

namespace elf {
namespace {

TEST(Connect4, PerftMatchesTheKnownCounts) {
  const std::vector<std::uint64_t> counts = {1, 7, 49, 343, 2401, 16807, 117649, 823536, 5673234};
  for (int depth = 0; depth < std::ssize(counts); ++depth) {
    EXPECT_EQ(perft(GameType("connect4"), depth), counts[depth]);
  }
}

// The rules on a plain grid, to check the bitboards against. Columns hold players, bottom first.
struct PlainGrid {
  bool holds(int player, int row, int column) const {
    return column >= 0 && column < std::ssize(columns) && row >= 0 &&
           row < std::ssize(columns[column]) && columns[column][row] == player;
  }

  bool has_line(int player, int row, int column) const {
    for (const auto& [up, right] : {std::pair{0, 1}, {1, 0}, {1, 1}, {1, -1}}) {
      int length = 1;
      for (const int way : {1, -1}) {
        for (int n = way; holds(player, row + n * up, column + n * right); n += way) ++length;
      }
      if (length >= 4) return true;
    }
    return false;
  }

  std::vector<std::uint8_t> planes(int player, int rows) const {
    std::vector<std::uint8_t> cells;
    for (int plane = 0; plane < 4; ++plane) {
      for (int row = 0; row < rows; ++row) {
        for (int column = 0; column < std::ssize(columns); ++column) {
          cells.push_back(plane < 2 ? holds(player ^ plane, row, column) : plane == 2 || row % 2);
        }
      }
    }
    return cells;
  }

  std::vector<std::vector<int>> columns;
};

TEST(Connect4, AgreesWithAPlainGridOnEveryBoardSize) {
  Rng rng(1);
  for (int episode = 0; episode < 400; ++episode) {
    const int rows = 4 + rng.below(4);
    const int columns = 4 + rng.below(5);
    const GameType type(fmt::format("connect4:rows={},columns={}", rows, columns));
    if (episode < 10) check_conformance(type, 1);
    const auto game = type.create_turn_game();
    const Table observation(type.spec().observations, 1);
    PlainGrid grid{std::vector<std::vector<int>>(columns)};
    for (int stones = 1; !game->over(); ++stones) {
      const int player = game->mover();
      ASSERT_EQ(player, (stones - 1) % 2);
      const int column = game->random_move(rng);
      game->play(column);
      const auto row = static_cast<int>(grid.columns[column].size());
      ASSERT_LT(row, rows);
      grid.columns[column].push_back(player);

      const bool won = grid.has_line(player, row, column);
      ASSERT_EQ(game->over(), won || stones == rows * columns) << game->text();
      ASSERT_TRUE(!game->over() || game->outcome_for(player) == (won ? 1 : 0));
      game->observe(stones % 3 % 2, observation.row(0));
      ASSERT_TRUE(std::ranges::equal(observation.row(0).get<std::uint8_t>(),
                                     grid.planes(stones % 3 % 2, rows)));
    }
  }
}

}  // namespace
}  // namespace elf
