#include "selfplay/self_play.h"

#include <set>

#include "selfplay/match.h"
#include "selfplay/record_writer.h"
#include "tests/selfplay/fake_network.h"
#include "tests/support.h"

namespace elf {
namespace {

struct Played {
  std::string records;
  std::vector<Episode> episodes;
  SearchCounts counts;
};

Played play(const Agent& agent, const SelfPlayOptions& options, const RunOptions& run_options) {
  const GameType type("connect4");
  const ScratchFolder folder;
  RecordWriter writer(type, folder / "games.jsonl");
  Played played{{}, std::vector<Episode>(options.games), {}};
  const auto run = start_self_play(type, agent, options, run_options, [&](const Episode& episode) {
    writer.add(episode);
    played.episodes[episode.number] = episode;
  });
  run->wait();
  played.records = folder.read("games.jsonl");
  played.counts = run->counts();
  return played;
}

TEST(SelfPlay, OneSeedGivesTheSameGamesHoweverTheyAreRun) {
  for (const Rule rule : {Rule::kGumbel, Rule::kPuct}) {
    const Agent agent = Agent::network(std::make_shared<FakeNetwork>(), {.rule = rule});
    SelfPlayOptions options{.games = 24, .seed = 1, .simulations = 16, .fast_share = 0.3F};
    const std::string records = play(agent, options, {1, 64, 0, 0}).records;
    EXPECT_EQ(std::ranges::count(records, '\n'), 24);
    EXPECT_EQ(play(agent, options, {2, 3, 0, 1}).records, records);
    EXPECT_EQ(play(agent, options, {5, 1, 11, 1}).records, records);
    options.seed = 2;
    EXPECT_NE(play(agent, options, {2, 3, 0, 1}).records, records);
  }
}

TEST(SelfPlay, GamesDifferEvenWithoutARandomOpening) {
  for (const Rule rule : {Rule::kGumbel, Rule::kPuct}) {
    std::set<std::vector<int>> games;
    const SelfPlayOptions options{.games = 20, .simulations = 16, .opening_moves = 0};
    for (const Episode& episode : play(Agent::uniform({.rule = rule}), options, {}).episodes) {
      games.insert(episode.moves);
    }
    EXPECT_EQ(games.size(), 20);
  }
}

TEST(SelfPlay, LeavesShareBatchesAndTheCacheSparesTheNetwork) {
  const SelfPlayOptions options{.games = 48, .simulations = 32};
  const auto network = std::make_shared<FakeNetwork>();
  const SearchCounts uncached = play(Agent::network(network), options, {1, 16, 0, 0}).counts;
  EXPECT_EQ(uncached.evaluations, network->rows);
  EXPECT_EQ(uncached.cache_hits, 0);
  EXPECT_GT(network->rows, 10 * network->batches);
  const SearchCounts cached = play(Agent::network(network), options, {1, 16, 0, 4}).counts;
  EXPECT_GT(cached.cache_hits, 0);
  EXPECT_EQ(cached.evaluations + cached.cache_hits, uncached.evaluations);
  EXPECT_EQ(cached.jobs, 48);
}

TEST(SelfPlay, TheFastShareOfMovesGetsTheShortSearch) {
  const Played played =
      play(Agent::uniform(),
           {.games = 60, .simulations = 20, .fast_share = 0.75F, .fast_simulations = 2}, {});
  std::int64_t full = 0;
  for (const Episode& episode : played.episodes) {
    full += std::ranges::count(episode.decisions, true, &Episode::Decision::full);
  }
  const auto searches = static_cast<double>(played.counts.searches);
  EXPECT_NEAR(static_cast<double>(full) / searches, 0.25, 0.05);
  EXPECT_LE(played.counts.simulations, 20 * full + 2 * (played.counts.searches - full));
}

TEST(SelfPlay, ANaNStopsTheRunWithItsCause) {
  const auto network = std::make_shared<FakeNetwork>();
  network->scale = NAN;
  EXPECT_ERROR(play(Agent::network(network), {.games = 8}, {.threads = 2}), "value is not finite");
}

TEST(SelfPlay, AnEndlessRunStops) {
  const auto run = start_self_play(GameType("connect4"), Agent::uniform(),
                                   {.simulations = Search::kMaxSimulations}, {}, [](auto&&) {});
  EXPECT_FALSE(run->wait(Seconds(0.02)));
  run->stop();
  EXPECT_TRUE(run->wait());
}

TEST(RecordWriter, KeepsFinishedGamesOfAStoppedRun) {
  const ScratchFolder folder;
  RecordWriter writer(GameType("connect4"), folder / "games.jsonl");
  writer.add({1, 5, {0, 3}, {{{3, 0.5F, false, {2, 3}, {0, 1}}, 1, true}}, -1});
  EXPECT_EQ(folder.read("games.jsonl"), "");
  writer.finish();
  EXPECT_EQ(folder.read("games.jsonl"),
            R"({"version":1,"game":"connect4","number":1,"seed":5,"moves":["1","4"],)"
            R"("returns":[-1.0,1.0],"opening":1,"values":[0.5],"policies":[{"4":1.0}]})"
            "\n");
}

TEST(EvaluationCache, KeysCoverEveryTensorAndTheWeights) {
  const Table row({{"board", DType::kUint8, {3}}, {"history", DType::kUint8, {3}}}, 1);
  const std::uint64_t key = EvaluationCache::key(row, 0, 0);
  EXPECT_NE(EvaluationCache::key(row, 0, 1), key);
  row.row(0).get<std::uint8_t>(1)[2] = 1;
  EXPECT_NE(EvaluationCache::key(row, 0, 0), key);

  EvaluationCache one_slot(30, 2);
  std::vector<float> logits(2);
  float value = 0;
  one_slot.insert(key, std::vector<float>{1, 2}, 3);
  EXPECT_FALSE(one_slot.find(key + 1, logits, value));
  EXPECT_TRUE(one_slot.find(key, logits, value));
  EXPECT_THAT(logits, testing::ElementsAre(1, 2));
  EXPECT_EQ(value, 3);
}

MatchResult match(const Agent& first, const Agent& second, const MatchOptions& options,
                  int threads) {
  Match running(GameType("connect4"), first, second, options,
                {.threads = threads, .cache_megabytes = 1});
  running.run().wait();
  return running.result();
}

TEST(Match, SearchBeatsRandomPlayFromEitherSide) {
  const MatchOptions options{.games = 30, .simulations = 100};
  EXPECT_GE(match(Agent::rollout(), Agent::scripted("random"), options, 2).wins, 28);
  EXPECT_GE(match(Agent::scripted("random"), Agent::rollout(), options, 2).losses, 28);
}

TEST(Match, EqualPlayersShareEachOpeningFromBothSeats) {
  const Agent agent = Agent::network(std::make_shared<FakeNetwork>());
  const MatchResult result = match(agent, agent, {.games = 40, .simulations = 10}, 3);
  EXPECT_EQ(result.games(), 40);
  EXPECT_EQ(result.wins, result.losses);
  EXPECT_GT(result.wins, 0);
  EXPECT_EQ(match(agent, agent, {.games = 40, .simulations = 10}, 1).moves, result.moves);
}

TEST(Match, EloFollowsTheLogisticCurveAndWilsonsInterval) {
  const MatchResult result{.wins = 70, .losses = 20, .draws = 10};
  EXPECT_NEAR(result.elo(), 190.85, 0.01);
  // Wilson's interval for 75 of 100 is 0.65696 to 0.82455.
  EXPECT_NEAR(result.elo_interval()[0], 112.88, 0.02);
  EXPECT_NEAR(result.elo_interval()[1], 268.83, 0.02);
  const MatchResult sweep{.wins = 10};
  EXPECT_NEAR(sweep.elo(), 511.5, 0.1);
  EXPECT_TRUE(std::isinf(sweep.elo_interval()[1]));
}

}  // namespace
}  // namespace elf
