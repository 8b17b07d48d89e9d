#include "elf_core/registry.h"

#include "elf_core/notation.h"
#include "tests/support.h"
#include "tests/toy_games.h"

namespace elf {
namespace {

TEST(Registry, GivesEachVariantOneName) {
  EXPECT_EQ(GameType("connect4").name(), "connect4");
  EXPECT_EQ(GameType(" Connect4 : ROWS = 6, ").name(), "connect4");
  EXPECT_EQ(GameType("connect4:columns=8,rows=05").name(), "connect4:rows=5,columns=8");
  EXPECT_EQ(GameType("go:\r\n size=9,\r\n\r\n komi=+6.50\r\n").name(), "go:size=9,komi=6.5");
}

TEST(Registry, NamesWhatIsWrong) {
  EXPECT_ERROR(GameType("chess"), "unknown game 'chess' (games: aim, ");
  EXPECT_ERROR(GameType("connect4:size=9"), "unknown option 'size' (options: rows, columns)");
  EXPECT_ERROR(GameType("connect4:rows=99"), "from 4 to 7, not '99'");
  EXPECT_ERROR(GameType("connect4:rows=5.5"), "whole number");
  EXPECT_ERROR(GameType("go:komi=+-1"), "not '+-1'");
  EXPECT_ERROR(GameType("connect4:rows"), "key=value");
  EXPECT_ERROR(GameType("connect4:rows=5,rows=6"), "twice");
  EXPECT_ERROR(register_games({game_entry<Stones>("connect4", "")}), "already registered");
}

TEST(Options, ReadsRealsAndChoices) {
  Options options("komi=7.50,rules=Japanese,rate=nan");
  EXPECT_EQ(options.real("komi", 6.5, -100, 100, ""), 7.5);
  EXPECT_EQ(options.choice("rules", {"chinese", "japanese"}, ""), 1);
  EXPECT_EQ(options.choice("fog", {"on", "off"}, ""), 0);
  EXPECT_ERROR(options.real("rate", 0, 0, 1, ""), "not 'nan'");
  EXPECT_ERROR(options.choice("komi", {"a", "b"}, ""), "one of a, b");
}

std::string picture(std::string_view position) {
  const GameType type("connect4");
  const auto game = type.create_turn_game();
  Notation(type).play(position, *game);
  return game->text();
}

TEST(Notation, ReadsMovesApartOrTogether) {
  EXPECT_EQ(picture("4453"), ".......\n.......\n.......\n.......\n...O...\n..OXX..\n");
  EXPECT_EQ(picture(" 4 4\t53 "), picture("4453"));
  EXPECT_ERROR(picture("448"), "move 3, in '448', is not a move of this game (1 to 7)");
  EXPECT_ERROR(picture("1111111"), "move 7, '1', is illegal");
  EXPECT_ERROR(picture("12121212"), "move 8, '2', is illegal: the game is over");
}

}  // namespace
}  // namespace elf
