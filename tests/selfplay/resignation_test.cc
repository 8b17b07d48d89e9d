#include "selfplay/resignation.h"

#include "selfplay/self_play.h"
#include "tests/support.h"

namespace elf {
namespace {

// A game in which all searches agree that player 0 is worth `value`, and then `outcome` comes.
Episode game_worth(float value, float outcome) {
  Episode episode{.outcome = outcome};
  for (int move = 0; move < 5; ++move) {
    episode.decisions.push_back({{.value = move % 2 == 0 ? value : -value}, move % 2});
  }
  return episode;
}

TEST(Resignation, TheThresholdAllowsOnlyItsShareOfComebacks) {
  Resignation resignation(0.2F, 0.1F);
  for (int game = 0; game <= 100; ++game) {
    EXPECT_EQ(resignation.resigns(game_worth(-1, -1)), game == 100);
    resignation.learn_from(game_worth(static_cast<float>(game) / 100 - 1, 1));
  }
  EXPECT_NEAR(resignation.threshold(), -0.9, 1e-6);
  EXPECT_FALSE(resignation.resigns(game_worth(-0.89F, -1)));
  Episode doubted = game_worth(-1, -1);
  doubted.decisions[3].search.value = 0;
  EXPECT_FALSE(resignation.resigns(doubted));

  // Losers were right to despair, however deep.
  for (int game = 0; game < 500; ++game) resignation.learn_from(game_worth(-1, -1));
  EXPECT_EQ(resignation.threshold(), -0.75);
}

TEST(Resignation, AResignedGameIsFinishedWithoutSearch) {
  SelfPlayOptions options{.games = 20, .simulations = 24};
  options.resignation = std::make_shared<Resignation>(0, 0);
  for (int game = 0; game < 100; ++game) options.resignation->learn_from(game_worth(0, 1));
  const GameType type("go:size=5,komi=20");
  int resigned = 0;
  start_self_play(type, Agent::rollout(), options, {.threads = 1}, [&](const Episode& episode) {
    const auto game = type.create_turn_game();
    for (const int move : episode.moves) game->play(move);
    EXPECT_TRUE(game->over());
    resigned += int{episode.resigned && !episode.decisions.back().full};
  })->wait();
  EXPECT_GT(resigned, 5);
}

}  // namespace
}  // namespace elf
