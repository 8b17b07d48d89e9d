#include "games/go/go.h"

#include <set>

#include "elf_core/conformance.h"
#include "elf_core/notation.h"
#include "elf_core/text.h"
#include "games/go/life.h"
#include "tests/support.h"

namespace elf::go {
namespace {

// The rules by flood fill and a set of whole boards, with nothing incremental.
struct PlainGo {
  explicit PlainGo(int side) : size(side), cells(static_cast<std::size_t>(side) * side, '.') {}

  // The cells connected to one, and those that border them.
  std::pair<std::set<int>, std::set<int>> region(const std::string& board, int start) const {
    std::set<int> inside = {start};
    std::set<int> border;
    for (std::vector<int> open = {start}; !open.empty();) {
      const int cell = open.back();
      open.pop_back();
      for (const int next : {cell - size, cell + size, cell - 1, cell + 1}) {
        if (next < 0 || next >= size * size) continue;
        if (next / size != cell / size && next % size != cell % size) continue;
        if (board[next] != board[start]) {
          border.insert(next);
        } else if (inside.insert(next).second) {
          open.push_back(next);
        }
      }
    }
    return {inside, border};
  }

  auto liberties(const std::string& board, int cell) const {
    return std::ranges::count_if(region(board, cell).second,
                                 [&](int at) { return board[at] == '.'; });
  }

  std::string after(int move, char stone) const {
    std::string placed = cells;
    placed[move] = stone;
    std::string board = placed;
    for (const int next : region(placed, move).second) {
      if (placed[next] == '.' || liberties(placed, next) > 0) continue;
      for (const int cell : region(placed, next).first) board[cell] = '.';
    }
    return board;
  }

  int area_lead() const {
    int lead = 0;
    for (int cell = 0; cell < size * size; ++cell) {
      std::set<char> owners = {cells[cell]};
      if (owners.erase('.') > 0) {
        for (const int at : region(cells, cell).second) owners.insert(cells[at]);
      }
      lead += int{owners.contains('X')} - int{owners.contains('O')};
    }
    return lead;
  }

  int size;
  std::string cells;
  std::set<std::string> seen = {cells};
};

TEST(Go, AgreesWithPlainRules) {
  Rng rng(3);
  int repetitions = 0;
  for (int episode = 0; episode < 30; ++episode) {
    PlainGo plain(episode < 28 ? 5 : 7);
    const int area = plain.size * plain.size;
    const auto game = GameType(fmt::format("go:size={}", plain.size)).create_turn_game();
    const Position& position = as_go(*game).position();
    while (!game->over()) {
      const char stone = "XO"[game->mover()];
      std::vector<int> legal;
      for (int cell = 0; cell < area; ++cell) {
        const Point point = position.point_of(cell);
        ASSERT_EQ("XO."[position.board().at(point)], plain.cells[cell]);
        if (plain.cells[cell] != '.') {
          ASSERT_EQ(position.board().liberties(point), plain.liberties(plain.cells, cell));
          continue;
        }
        const std::string next = plain.after(cell, stone);
        const bool captures = std::ranges::count(next, '.') >= std::ranges::count(plain.cells, '.');
        ASSERT_EQ(position.board().is_self_atari(point, position.mover()),
                  !captures && plain.liberties(next, cell) <= 1);
        repetitions += int{plain.seen.contains(next)};
        if (plain.liberties(next, cell) > 0 && !plain.seen.contains(next)) legal.push_back(cell);
      }
      legal.push_back(area);
      ASSERT_EQ(game->legal_moves(), legal) << game->text();
      const int move = legal[rng.below(std::max<std::size_t>(legal.size() - 1, 1))];
      if (move < area) plain.seen.insert(plain.cells = plain.after(move, stone));
      game->play(move);
    }
    ASSERT_EQ(position.score(), plain.area_lead() - 7.5);
    EXPECT_EQ(game->outcome(), position.score() > 0 ? 1 : -1);
    EXPECT_GT(game->utility() * game->outcome(), kBareWin);
  }
  EXPECT_GT(repetitions, 20);
}

TEST(Go, ConformsOnEverySizeAndWithAHandicap) {
  for (const char* name : {"go:size=5", "go:size=8,komi_spread=3", "go:size=9,handicap=3"}) {
    check_conformance(GameType(name), 2);
  }
  for (int size = kMinSize; size <= kMaxSize; ++size) {
    const auto game = GameType(fmt::format("go:size={}", size)).create_turn_game();
    EXPECT_EQ(game->legal_moves().size(), size * size + 1);
  }
  EXPECT_ERROR(GameType("go:size=8,handicap=5"), "from 2 to 4");
}

// From rows of X, O and '.', the top one first.
Position position_of(std::string_view picture) {
  const auto rows = split(picture, " ");
  Position position(static_cast<int>(rows.size()), 0.5);
  std::vector<Move> stones;
  for (int cell = 0; cell < position.index_of(kPass); ++cell) {
    const char stone = rows[rows.size() - 1 - cell / rows.size()][cell % rows.size()];
    if (stone != '.') stones.push_back({stone == 'X' ? kBlack : kWhite, position.point_of(cell)});
  }
  position.set_up(stones);
  return position;
}

TEST(Go, SuperkoBarsALongCycle) {
  // Black gives two stones and would take one back, which leaves the board as it was.
  Position position = position_of("..... ..... ..... XOO.. .X.O.");
  position.play({kBlack, point_at(0, 2)});
  position.play({kWhite, point_at(0, 0)});
  EXPECT_EQ(position.board().at(point_at(0, 1)), kEmpty);
  EXPECT_FALSE(position.board().is_suicide(point_at(0, 1), kBlack));
  EXPECT_FALSE(position.is_legal({kBlack, point_at(0, 1)}));
  EXPECT_TRUE(position.is_legal({kBlack, point_at(0, 2)}));
}

TEST(Go, ThePlanesAndTargetsAreThePlayersOwn) {
  const GameType type("go:size=5,komi=2.5");
  const auto game = type.create_turn_game();
  Notation(type).play("B1 A1 pass", *game);
  const Table seen(type.spec().observations, 1);
  game->observe(1, seen.row(0));
  const auto marked = [&](int plane) {
    std::vector<std::string> names;
    for (int cell = 0; cell < 25; ++cell) {
      if (seen.data<std::uint8_t>(0)[plane * 25 + cell] != 0)
        names.push_back(game->move_name(cell));
    }
    return comma_list(names);
  };
  const std::vector<std::string> planes = {"A1", "B1", "A1", "", "",   "",   "B1", "",
                                           "",   "",   "",   "", "A1", "B1", ""};
  for (int plane = 1; plane < 16; ++plane) EXPECT_EQ(marked(plane), planes[plane - 1]) << plane;
  EXPECT_THAT(seen.row(0).get<float>(1), testing::ElementsAre(0.5, 1, 1));

  Notation(type).play("pass", *game);
  const Table targets(type.spec().targets, 1);
  game->write_targets(1, targets.row(0));
  EXPECT_THAT(targets.row(0).get<float>(0).first(3), testing::ElementsAre(1, -1, 0));
  EXPECT_EQ(*targets.data<float>(1), 2.5);
}

TEST(Go, OneModelServesEveryKomiAndHandicap) {
  const GameType type("go:size=9,handicap=2,komi=3");
  EXPECT_TRUE(type.shares_models_with("go:size=9"));
  EXPECT_FALSE(type.shares_models_with("go:komi=3"));
  EXPECT_EQ(GameType("go:size=9").for_training().name(), "go:size=9,komi_spread=5");
  EXPECT_EQ(GameType("go:size=9,komi_spread=0").for_training().name(), "go:size=9");
}

TEST(Go, JudgesLifeDeathAndSeki) {
  const Position dead = position_of("..XO... ..XO.X. ..XO... .OXO... ..XO... ..XO... ..XO...");
  const std::array<Life, kPoints> lives = judge_life(dead);
  EXPECT_EQ(lives[point_at(3, 1)], Life::kDead);
  EXPECT_EQ(lives[point_at(5, 5)], Life::kDead);
  EXPECT_EQ(lives[point_at(0, 2)], Life::kAlive);
  EXPECT_EQ(final_score(dead), 21 - 28 - 0.5);

  // Whoever fills one of the two shared liberties is captured, and not in a killing shape.
  const Position seki = position_of(".O.O.O. OOOOOOO OOOOOOO OOOOOOO XXXXXXX XXXXXXX .OOOOO.");
  EXPECT_EQ(judge_life(seki)[point_at(0, 3)], Life::kSeki);
  EXPECT_EQ(judge_life(seki)[point_at(1, 3)], Life::kSeki);
  EXPECT_EQ(judge_life(seki)[point_at(4, 3)], Life::kAlive);
}

}  // namespace
}  // namespace elf::go
