#include "selfplay/search.h"

#include <numeric>

#include "elf_core/notation.h"
#include "selfplay/episode.h"
#include "selfplay/shared_search.h"
#include "tests/selfplay/fake_network.h"
#include "tests/support.h"
#include "tests/toy_games.h"

namespace elf {
namespace {

// The value for `player`, by plain minimax.
float solve(const GameType& type, const TurnGame& game, int player) {
  if (game.over()) return game.outcome_for(player);
  const auto next = type.create_turn_game();
  float best = -1;
  for (const int move : std::vector(game.legal_moves())) {
    next->copy_from(game);
    next->play(move);
    best = std::max(best, solve(type, *next, game.mover()));
    if (best == 1) break;
  }
  return player == game.mover() ? best : -best;
}

// Evaluates at random, so that only proofs can be right. Returns the number of evaluations.
int run(Search& search, int simulations, bool explore = false) {
  int evaluations = 0;
  search.begin(simulations, explore);
  while (search.running()) {
    if (search.simulate() == nullptr) continue;
    std::vector<float> logits(8);
    for (float& logit : logits) logit = search.rng().uniform();
    search.evaluate(logits, search.rng().uniform() - 0.5F);
    ++evaluations;
  }
  return evaluations;
}

void expect_balanced(const Tree& tree, const Node& node) {
  EXPECT_EQ(node.waiting, 0);
  if (node.children == 0 || node.proven) return;
  int visits = 1;
  double total = node.estimate;
  for (const Node& child : tree.children(node)) {
    expect_balanced(tree, child);
    if (node.loses_by(child)) continue;
    visits += child.visits;
    total += static_cast<double>(child.visits) * child.value;
  }
  EXPECT_EQ(node.visits, visits);
  EXPECT_NEAR(node.value, total / visits, 1e-4);
}

Search search_at(std::string_view position, const SearchOptions& options) {
  const GameType type("connect4");
  const auto game = type.create_turn_game();
  Notation(type).play(position, *game);
  Search search(type, options);
  search.reset(*game, 0);
  return search;
}

TEST(SharedSearch, BatchesLeavesAndLeavesNoVirtualLossBehind) {
  const GameType type("connect4:rows=4,columns=5");
  Rng rng(2);
  for (const int threads : {1, 4}) {
    const auto network = std::make_shared<FakeNetwork>();
    SharedSearch shared(type, Agent::network(network, {.rule = Rule::kPuct}), {threads, 8});
    for (int trial = 0; trial < 12; ++trial) {
      const auto game = type.create_turn_game();
      play_random_opening(*game, 0, trial, rng);
      shared.search().reset(*game, 0);
      shared.search().begin(2000);
      shared.run([] { return false; });
      const SearchResult result = shared.search().result();
      expect_balanced(shared.search().tree(), shared.search().tree().root());
      if (result.proven && trial >= 8) {
        EXPECT_EQ(result.value, solve(type, *game, game->mover()));
      }
      EXPECT_TRUE(result.proven || shared.search().simulations_run() == 2000);
    }
    EXPECT_GT(network->rows, 2 * network->batches);
  }
}

TEST(SharedSearch, StopsAtAFullTreeAndAtABadValue) {
  const GameType type("go:size=9");
  const auto network = std::make_shared<FakeNetwork>();
  const Agent agent = Agent::network(network, {.rule = Rule::kPuct, .most_nodes = 8000});
  SharedSearch shared(type, agent, {.threads = 3, .cache_megabytes = 0});
  const auto think = [&] {
    shared.search().reset(*type.create_turn_game(), 0);
    shared.search().begin(100'000);
    shared.run([] { return false; });
  };
  think();
  EXPECT_NEAR(shared.search().simulations_run(), 100, 10);
  network->scale = std::numeric_limits<float>::quiet_NaN();
  EXPECT_ERROR(think(), "not finite");
}

class EveryRule : public testing::TestWithParam<Rule> {
 protected:
  void expect_solved(const GameType& type, const TurnGame& game) {
    Search search(type, {.rule = GetParam()});
    search.reset(game, 0);
    run(search, 50000);
    const SearchResult result = search.result();
    const float truth = solve(type, game, game.mover());
    EXPECT_TRUE(result.proven || truth == 0) << game.text();
    EXPECT_NEAR(result.value, truth, result.proven ? 0 : 0.3) << game.text();
    search.play(result.move);
    EXPECT_EQ(solve(type, search.position(), game.mover()), truth) << game.text();
  }
};

std::string rule_name(const testing::TestParamInfo<Rule>& info) {
  return std::vector{"Puct", "Gumbel", "Uct"}[static_cast<int>(info.param)];
}

INSTANTIATE_TEST_SUITE_P(Search, EveryRule, testing::Values(Rule::kPuct, Rule::kGumbel, Rule::kUct),
                         rule_name);

TEST_P(EveryRule, SolvesAGameWhereAPlayerMayMoveTwice) {
  for (int stones = 1; stones <= 12; ++stones) {
    const GameType type = type_of<Stones>(fmt::format("stones={}", stones));
    const auto game = type.create_turn_game();
    expect_solved(type, *game);
    game->play(0);
    if (!game->over()) expect_solved(type, *game);
  }
}

TEST_P(EveryRule, AgreesWithMinimaxInEndgames) {
  const GameType type("connect4:rows=4,columns=5");
  const auto game = type.create_turn_game();
  Rng rng(3);
  for (int found = 0; found < 12;) {
    if (play_random_opening(*game, 0, 13, rng).size() < 13) continue;
    expect_solved(type, *game);
    ++found;
  }
}

TEST_P(EveryRule, CountsBalanceThroughAWholeGame) {
  for (const int simulations : {0, 1, 2, 5, 24, 150}) {
    Search search = search_at("", {.rule = GetParam()});
    while (!search.position().over()) {
      run(search, simulations, simulations % 2 == 0);
      expect_balanced(search.tree(), search.tree().root());
      const SearchResult result = search.result();
      EXPECT_TRUE(search.simulations_run() == simulations || result.proven);
      EXPECT_EQ(result.moves, search.position().legal_moves());
      EXPECT_THAT(result.moves, testing::Contains(result.move));
      EXPECT_NEAR(std::reduce(result.policy.begin(), result.policy.end()), 1, 1e-5);
      search.play(result.move);
    }
  }
}

TEST_P(EveryRule, AWinInOneNeverReachesTheNetwork) {
  Search search = search_at("121212", {.rule = GetParam()});
  EXPECT_EQ(run(search, 100), 0);
  EXPECT_THAT(search.result().policy, testing::ElementsAre(1, 0, 0, 0, 0, 0, 0));
  EXPECT_EQ(search.result().value, 1);
}

TEST_P(EveryRule, AMoveProvenLostGetsNoWeight) {
  // The first column is full, so that a move's number differs from its child's.
  Search search = search_at("11111176767", {.rule = GetParam()});
  run(search, 300);
  EXPECT_EQ(search.result().move, 6);
  EXPECT_THAT(search.result().policy, testing::ElementsAre(0, 0, 0, 0, 0, 1));
}

TEST_P(EveryRule, FollowsValuesFromTheMoversSide) {
  // The second player is to move, and every position is good for whoever owns the sixth column.
  Search search = search_at("1", {.rule = GetParam()});
  search.begin(100);
  while (search.running()) {
    const TurnGame* leaf = search.simulate();
    if (leaf == nullptr) continue;
    const char owner = leaf->text()[5 * 8 + 5];
    const char mover = leaf->mover() == 0 ? 'X' : 'O';
    search.evaluate({}, static_cast<float>(owner != '.') * (owner == mover ? 0.8F : -0.8F));
  }
  EXPECT_EQ(search.result().move, 5);
  EXPECT_GT(search.result().value, 0.3);
}

TEST(Search, GumbelHalvesItsContenders) {
  Search search = search_at("", {.rule = Rule::kGumbel});
  run(search, 84);  // Three rounds of 28: 4 each for seven, 7 each for four, 14 each for two.
  std::vector<int> visits;
  for (const Node& child : search.tree().children(search.tree().root())) {
    visits.push_back(child.visits);
  }
  EXPECT_THAT(visits, testing::UnorderedElementsAre(4, 4, 4, 11, 11, 25, 25));
}

TEST(Search, GumbelNoiseSamplesThePrior) {
  const std::vector<float> logits = {0, 0, 0, std::log(6.0F), 0, 0, 0};
  const auto start = GameType("connect4").create_turn_game();
  Search search = search_at("", {.rule = Rule::kGumbel});
  int centre = 0;
  for (int seed = 0; seed < 2000; ++seed) {
    search.reset(*start, seed);
    search.begin(0, true);
    search.simulate();
    search.evaluate(logits, 0);
    centre += search.result().move == 3 ? 1 : 0;
  }
  EXPECT_NEAR(centre, 1000, 80);
}

TEST(Search, KeepsTheTreeBelowThePlayedMove) {
  Search search = search_at("", {.rule = Rule::kPuct});
  run(search, 200);
  const int move = search.result().move;
  const int visits = search.tree().children(search.tree().root())[move].visits;
  search.play(move);
  EXPECT_GT(visits, 28);
  EXPECT_EQ(search.tree().root().visits, visits);
}

TEST(Search, StopsOnANonFiniteEvaluation) {
  Search search = search_at("", {});
  search.begin(1);
  search.simulate();
  EXPECT_ERROR(search.evaluate({}, NAN), "value is not finite");
  EXPECT_ERROR(search.evaluate(std::vector<float>{0, 0, NAN, 0, 0, 0, 0}, 0), "policy is not");
}

}  // namespace
}  // namespace elf
