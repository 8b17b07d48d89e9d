#include "elf_core/conformance.h"
#include "elf_core/notation.h"
#include "elf_core/perft.h"
#include "tests/support.h"

namespace elf {
namespace {

TEST(Othello, PerftMatchesTheKnownCounts) {
  const std::vector<std::uint64_t> counts = {1, 4, 12, 56, 244, 1396, 8200, 55092, 390216, 3005288};
  for (int depth = 0; depth < std::ssize(counts); ++depth) {
    EXPECT_EQ(perft(GameType("othello"), depth), counts[depth]);
  }
}

// The squares that a disc would flip, by walking the picture of the board.
std::vector<int> flips_in(const std::string& picture, int square, char disc) {
  const auto at = [&](int y, int x) {
    return y < 0 || y > 7 || x < 0 || x > 7 ? '.' : picture[9 * y + x];
  };
  std::vector<int> flips;
  for (int way = 0; way < 9 && at(square / 8, square % 8) == '.'; ++way) {
    std::vector<int> line;
    int y = square / 8;
    int x = square % 8;
    while (at(y += way / 3 - 1, x += way % 3 - 1) == ('X' ^ 'O' ^ disc)) line.push_back(8 * y + x);
    if (at(y, x) == disc) flips.insert(flips.end(), line.begin(), line.end());
  }
  return flips;
}

TEST(Othello, AgreesWithAPlainGrid) {
  const GameType type("othello");
  check_conformance(type, 3);
  Rng rng;
  for (int episode = 0; episode < 40; ++episode) {
    const auto game = type.create_turn_game();
    std::string picture = game->text();
    while (!game->over()) {
      const char disc = "XO"[game->mover()];
      std::vector<int> legal;
      for (int square = 0; square < 64; ++square) {
        if (!flips_in(picture, square, disc).empty()) legal.push_back(square);
      }
      ASSERT_EQ(game->legal_moves(), legal.empty() ? std::vector{64} : legal);
      const int move = game->random_move(rng);
      game->play(move);
      if (move == 64) continue;
      for (const int square : flips_in(picture, move, disc)) picture[square + square / 8] = disc;
      picture[move + move / 8] = disc;
      ASSERT_EQ(game->text(), picture);
    }
    const auto lead = std::ranges::count(picture, 'X') - std::ranges::count(picture, 'O');
    EXPECT_EQ(game->outcome(), int{lead > 0} - int{lead < 0});
  }
}

TEST(Othello, TheShortestGameEndsInTwoPasses) {
  const GameType type("othello");
  const auto game = type.create_turn_game();
  Notation(type).play("e6 f4 e3 f6 g5 d6 e7 f5 c5 pass pass", *game);
  ASSERT_TRUE(game->over());
  const Table targets(type.spec().targets, 1);
  game->write_targets(1, targets.row(0));
  EXPECT_EQ(*targets.data<float>(1), -13);
}

}  // namespace
}  // namespace elf
