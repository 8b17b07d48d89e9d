#include "selfplay/replay_buffer.h"

#include <set>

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
  ReplayBuffer replay(type_of<Stones>(), 100, 0.5F);
  replay.add(stones_episode());
  const Table rows = replay.newest(100);
  // The opening, the fast move and the position with a win in one are left out.
  EXPECT_THAT(column<std::int32_t>(rows, 0), ElementsAre(11, 6, 5));
  EXPECT_THAT(column<float>(rows, 2), ElementsAre(0, 1, 0, 1, 0, 0, 0, 0, 1));
  EXPECT_THAT(column<float>(rows, 3),
              testing::Pointwise(testing::FloatNear(1e-6), {0.1, 0.4, -0.8}));
  EXPECT_THAT(column<float>(rows, 4), ElementsAre(8, 4, 8));
  EXPECT_EQ(replay.totals().positions, 3);
}

TEST(ReplayBuffer, EveryFourthGameAlsoTeachesItsWinInOne) {
  ReplayBuffer replay(type_of<Stones>(), 100, 0.5F);
  Episode episode = stones_episode();
  for (episode.number = 0; episode.number < 8; ++episode.number) replay.add(episode);
  EXPECT_EQ(replay.totals().positions, 8 * 3 + 2);
}

TEST(ReplayBuffer, ALostPositionTeachesItsValueButNoPolicy) {
  ReplayBuffer replay(type_of<Stones>(), 100, 0);
  Episode episode = stones_episode();
  episode.decisions[2].search.proven = true;
  episode.decisions[2].search.value = -1;
  replay.add(episode);
  EXPECT_THAT(column<float>(replay.newest(9), 3),
              ElementsAre(FloatEq(1), FloatEq(-1), FloatEq(-1)));
  EXPECT_THAT(column<float>(replay.newest(2), 2), ElementsAre(0, 0, 0, 0, 0, 1));
}

TEST(ReplayBuffer, DrawsFromTheNewestAndSurvivesARestore) {
  ReplayBuffer replay(type_of<Stones>(), 4, 0.5F);
  EXPECT_ERROR(replay.sample(1, 1, 0), "no position");
  for (int game = 0; game < 3; ++game) replay.add(stones_episode());
  ReplayBuffer restored(type_of<Stones>(), 10, 0.5F);
  restored.restore(replay.newest(100), replay.totals());
  EXPECT_EQ(restored.totals().games, 3);
  for (const ReplayBuffer* buffer : {&replay, &restored}) {
    EXPECT_THAT(column<std::int32_t>(buffer->newest(100), 0), ElementsAre(5, 11, 6, 5));
    const auto drawn = column<std::int32_t>(buffer->sample(50, 2, 1), 0);
    EXPECT_EQ(std::set(drawn.begin(), drawn.end()), (std::set{5, 6}));
  }
}

TEST(ReplayBuffer, MirrorsObservationMaskAndPolicyTogether) {
  ReplayBuffer replay(GameType("connect4"), 10, 0);
  replay.add({.moves = {0, 0, 0, 0, 0, 0, 2}, .decisions = {decision(0, 2, 0)}, .outcome = 1});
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

}  // namespace
}  // namespace elf
