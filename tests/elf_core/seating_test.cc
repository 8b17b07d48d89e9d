#include "elf_core/seating.h"

#include "elf_core/conformance.h"
#include "tests/support.h"
#include "tests/toy_games.h"

namespace elf {
namespace {

// Plays one episode of a one-player game, and returns the total reward.
float play(Game& game, const std::function<std::int32_t()>& choose) {
  float total = 0;
  while (game.status() == Status::kRunning) {
    const std::int32_t choice = choose();
    const Action action{{&choice, 1}};
    float reward = 0;
    game.step({&action, 1}, {&reward, 1});
    total += reward;
  }
  return total;
}

TEST(Seating, WrappedGamesConform) {
  for (const GameType& type : {GameType("connect4"), GameType("roshambo"), type_of<Skirmish>()}) {
    EXPECT_NO_THROW(check_conformance(with_shuffled_seats(type), 10));
    EXPECT_NO_THROW(check_conformance(against_script(type, "Random"), 10));
  }
}

TEST(Seating, AWrappedGameIsTrainedAsItIs) {
  EXPECT_EQ(with_shuffled_seats(GameType("go:size=5")).for_training().name(), "go:size=5");
}

TEST(Seating, TheRewardIsThePlayersOwnInEitherSeat) {
  const GameType type = against_script(GameType("roshambo:rounds=6"), "copy");
  for (int seed = 0; seed < 20; ++seed) {
    // Each hand beats the one before, which is what the script plays after the first round.
    int round = 0;
    EXPECT_GE(play(*type.create(seed), [&] { return round++ % 3; }), 4);
  }
}

TEST(Seating, BothSeatsComeUpAndAnEpisodeNeverStartsOver) {
  // With three stones, the script often ends the game in its first move.
  const GameType type = against_script(type_of<Stones>("stones=3"), "random");
  const Table seen(type.spec().observations, 1);
  std::array<int, 4> starts{};
  for (int seed = 0; seed < 300; ++seed) {
    type.create(seed)->observe(0, seen.row(0));
    ++starts.at(*seen.data<std::int32_t>(0));
  }
  EXPECT_EQ(starts[0], 0);
  EXPECT_GT(starts[2], 30);
  EXPECT_GT(starts[3], 150);
}

TEST(Seating, ConnectFoursScriptWinsOrBlocks) {
  const GameType type("connect4");
  Script script(type, "simple");
  Rng rng;
  const auto answer = [&](const std::vector<int>& moves) {
    const auto game = type.create_turn_game();
    for (const int move : moves) game->play(move);
    std::int32_t choice = -1;
    script.decide(*game, game->mover(), rng, {{&choice, 1}});
    return choice;
  };
  EXPECT_EQ(answer({0, 6, 0, 6, 0}), 0);
  EXPECT_EQ(answer({0, 6, 0, 6, 0, 6, 1}), 6);
  EXPECT_ERROR(Script(type, "clever"), "no script 'clever' (scripts: simple, random)");
  EXPECT_ERROR(against_script(GameType("cartpole"), "random"), "no opponent");
}

}  // namespace
}  // namespace elf
