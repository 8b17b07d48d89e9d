#include "selfplay/replay_buffer.h"

#include <atomic>
#include <set>
#include <thread>

#include "selfplay/outbox.h"
#include "tests/support.h"
#include "tests/toy_games.h"

namespace elf {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

template <class T>
std::vector<T> column(const Table& table, int key) {
  const Tensor& tensor = table.tensors()[key];
  return {tensor.data<T>(), tensor.data<T>() + tensor.size()};
}

// The policy is all on the move that was played.
Episode::Decision decision(int player, int move, float value, bool full = true) {
  return {{move, value, false, {move}, {1}}, player, full};
}

// From 12 stones: player 0 takes 1, then 1 takes 2 and 3, 0 takes 1, 1 takes 3, and 0 the last 2.
Episode stones_episode() {
  return {.moves = {0, 1, 2, 0, 2, 1},
          .decisions = {decision(1, 1, 0.2F), decision(1, 2, 0.4F, false), decision(0, 0, 0),
                        decision(1, 2, -0.6F), decision(0, 1, 1)},
          .outcome = 1};
}

TEST(ReplayBuffer, MixesValuesBackThroughTheGameFromEachMoversSide) {
  const Table rows = positions_of(type_of<Stones>(), stones_episode(), 0.5F);
  // The opening, the fast move and the position with a win in one are left out.
  EXPECT_THAT(column<std::int32_t>(rows, 0), ElementsAre(11, 6, 5));
  EXPECT_THAT(column<float>(rows, 2), ElementsAre(0, 1, 0, 1, 0, 0, 0, 0, 1));
  EXPECT_THAT(column<float>(rows, 3),
              testing::Pointwise(testing::FloatNear(1e-6), {0.1, 0.4, -0.8}));
  EXPECT_THAT(column<float>(rows, 4), ElementsAre(8, 4, 8));
}

TEST(ReplayBuffer, EveryFourthGameAlsoTeachesItsWinInOne) {
  Episode episode = stones_episode();
  for (episode.number = 0; episode.number < 8; ++episode.number) {
    EXPECT_EQ(positions_of(type_of<Stones>(), episode, 0.5F).rows(),
              episode.number % 4 == 3 ? 4 : 3);
  }
}

TEST(ReplayBuffer, ALostPositionTeachesItsValueButNoPolicy) {
  Episode episode = stones_episode();
  episode.decisions[2].search.proven = true;
  episode.decisions[2].search.value = -1;
  const Table rows = positions_of(type_of<Stones>(), episode, 0);
  EXPECT_THAT(column<float>(rows, 3), ElementsAre(FloatEq(1), FloatEq(-1), FloatEq(-1)));
  EXPECT_THAT(column<float>(rows, 2), ElementsAre(0, 1, 0, 0, 0, 0, 0, 0, 1));
}

TEST(ReplayBuffer, DrawsFromTheNewestAndSurvivesARestore) {
  ReplayBuffer replay(type_of<Stones>(), 4);
  EXPECT_ERROR(replay.sample(1, 1, 0), "no position");
  const Table rows = positions_of(type_of<Stones>(), stones_episode(), 0.5F);
  for (int game = 0; game < 3; ++game) replay.add(rows, {rows.rows(), 1, 1});
  ReplayBuffer restored(type_of<Stones>(), 10);
  restored.add(replay.newest(100), replay.totals());
  EXPECT_EQ(restored.totals().games, 3);
  for (const ReplayBuffer* buffer : {&replay, &restored}) {
    EXPECT_THAT(column<std::int32_t>(buffer->newest(100), 0), ElementsAre(5, 11, 6, 5));
    const auto drawn = column<std::int32_t>(buffer->sample(50, 2, 1), 0);
    EXPECT_EQ(std::set(drawn.begin(), drawn.end()), (std::set{5, 6}));
  }
}

TEST(ReplayBuffer, MirrorsObservationMaskAndPolicyTogether) {
  const GameType type("connect4");
  const Episode episode{
      .moves = {0, 0, 0, 0, 0, 0, 2}, .decisions = {decision(0, 2, 0)}, .outcome = 1};
  ReplayBuffer replay(type, 10);
  replay.add(positions_of(type, episode, 0), {});
  const Table batch = replay.sample(40, 10, 0);
  int mirrored = 0;
  for (int index = 0; index < 40; ++index) {
    const Row row = batch.row(index);
    const bool flipped = row.get<std::uint8_t>(0)[6] == 1;
    mirrored += flipped ? 1 : 0;
    EXPECT_EQ(row.get<std::uint8_t>(0)[0], flipped ? 0 : 1);
    EXPECT_EQ(row.get<std::uint8_t>(1)[flipped ? 6 : 0], 0);
    EXPECT_EQ(row.get<std::uint8_t>(1)[flipped ? 0 : 6], 1);
    EXPECT_EQ(row.get<float>(2)[flipped ? 4 : 2], 1);
    EXPECT_EQ(row.get<float>(3)[0], 1);
  }
  EXPECT_NEAR(mirrored, 20, 10);
}

TEST(ReplayBuffer, APartOfABatchIsThatPartOfTheWhole) {
  ReplayBuffer replay(type_of<Stones>(), 10);
  replay.add(positions_of(type_of<Stones>(), stones_episode(), 0), {});
  const auto whole = column<std::int32_t>(replay.sample(30, 10, 7), 0);
  EXPECT_EQ(column<std::int32_t>(replay.sample(20, 10, 7, 10), 0),
            std::vector(whole.begin() + 10, whole.end()));
}

TEST(Outbox, GamesWaitForRoomAndEachLeavesOnce) {
  Outbox outbox(type_of<Stones>(), 0, 1);
  std::atomic<std::uint64_t> added = 0;
  const std::jthread games([&] {
    Episode episode = stones_episode();
    for (episode.seed = 0; episode.seed < 100; ++episode.seed, ++added) outbox.add(episode);
  });
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    EXPECT_LE(added, seed + 1);
    const Outbox::Parcel parcel = outbox.take(Seconds(600));
    EXPECT_THAT(parcel.seeds, ElementsAre(seed));
    EXPECT_THAT(column<std::int32_t>(parcel.positions, 0), ElementsAre(11, 6, 5));
    EXPECT_EQ(parcel.first_player_return, 1);
  }
  outbox.close();  // Lets the other games end.
}

}  // namespace
}  // namespace elf
