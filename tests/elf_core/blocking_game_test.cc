#include "elf_core/blocking_game.h"

#include <thread>

#include "collectors/game_context.h"
#include "elf_core/conformance.h"
#include "tests/support.h"
#include "tests/toy_games.h"

namespace elf {
namespace {

std::atomic<int> open_episodes = 0;

// Two players count to ten in turn, by one or two, but not beyond. Who says ten wins.
class Counting {
 public:
  explicit Counting(Options& options) : fails_at_(options.integer("fails_at", 99, 0, 99, "")) {}

  GameSpec spec() const {
    return {.players = 2,
            .max_steps = 10,
            .observations = {{"count", DType::kInt32, {1}}},
            .actions = {{"add", 2}},
            .masked = true};
  }

  Status play(std::uint64_t seed, Players& players) const {
    ++open_episodes;
    const std::shared_ptr<void> guard(nullptr, [](void*) { --open_episodes; });
    std::array<std::int32_t, 1> count = {Rng(seed).below(3)};
    int player = 1;
    while (count[0] < 10) {
      if (count[0] >= fails_at_) throw std::out_of_range("too far");
      player = 1 - player;
      players.mask(player)[1] = count[0] < 9;
      count[0] += 1 + players.act(count, player).choices[0];
    }
    players.show(count, player);
    players.reward(1, player);
    return Status::kTerminated;
  }

  Picture picture(int /*viewer*/) const { return Picture::grid(1, 2); }

 private:
  int fails_at_;
};

template <class Wrapped>
class BlockingGames : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(open_episodes, 0) << "every episode's stack is unwound"; }

  static std::array<float, 2> add_one(Game& game) {
    const std::int32_t choice = 0;
    const std::array actions = {Action{{&choice, 1}}, Action{{&choice, 1}}};
    std::array<float, 2> rewards{};
    game.step(actions, rewards);
    return rewards;
  }
};

using Ways = testing::Types<OnFiber<Counting>, OnThread<Counting>>;
TYPED_TEST_SUITE(BlockingGames, Ways);

TYPED_TEST(BlockingGames, Conform) { EXPECT_NO_THROW(check_conformance(type_of<TypeParam>(), 20)); }

TYPED_TEST(BlockingGames, ShowTheEnginesPicture) {
  EXPECT_EQ(type_of<TypeParam>().create()->picture(kAllSeeing).spots.size(), 2);
}

TYPED_TEST(BlockingGames, TurnsMasksRewardsAndTheLastViewComeThrough) {
  const GameType type = type_of<TypeParam>();
  const auto game = type.create(3);
  const Table seen(type.spec().observations, 1);
  std::array<float, 2> rewards{};
  int player = 1;
  for (int count = Rng(3).below(3); count < 10; ++count) {
    player = 1 - player;
    ASSERT_EQ(game->acting(), 1 << player);
    std::array<std::uint8_t, 2> mask{};
    game->write_mask(player, mask);
    EXPECT_THAT(mask, testing::ElementsAre(1, count < 9));
    EXPECT_THAT(rewards, testing::Each(0));
    rewards = this->add_one(*game);
  }
  game->observe(player, seen.row(0));
  EXPECT_EQ(*seen.data<std::int32_t>(0), 10);
  EXPECT_EQ(game->status(), Status::kTerminated);
  EXPECT_EQ(rewards[player] - rewards[1 - player], 1);
}

TYPED_TEST(BlockingGames, AnEpisodeCanBeAbandonedFromAnyThread) {
  const auto game = type_of<TypeParam>().create();
  std::jthread([&] { this->add_one(*game); }).join();
  game->reset(1);
  EXPECT_EQ(open_episodes, 1);
}

TYPED_TEST(BlockingGames, AnExceptionReachesTheConsumerAndStopsTheRest) {
  const auto context = start_games(type_of<TypeParam>("fails_at=6"),
                                   {{"actor", 8, {}, {{"action"}}}}, {.games = 32, .threads = 2});
  const auto consume = [&] {
    while (Batch* batch = context->next()) context->reply(*batch);
  };
  EXPECT_THROW(consume(), std::out_of_range);
}

struct WrongShape : Counting {
  using Counting::Counting;
  static Status play(std::uint64_t /*seed*/, Players& players) {
    players.act(std::array<float, 3>{});
    return Status::kTerminated;
  }
};

TEST(BlockingGame, AnObservationOfAnotherShapeIsNamed) {
  EXPECT_ERROR(type_of<OnFiber<WrongShape>>().create(),
               "'count' must be 1 of int32, not 3 of float32");
}

TEST(Coroutine, AFibersStackEndsInAGuard) {
  std::uintptr_t frame = 0;
  const auto fiber = Coroutine::on_fiber(
      [&] { frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)); }, 1 << 16);
  fiber->resume();
  std::ifstream maps("/proc/self/maps");
  std::string rights_below;
  for (std::string range, rights, rest; maps >> range >> rights && std::getline(maps, rest);) {
    if (std::stoull(range.substr(range.find('-') + 1), nullptr, 16) > frame) {
      EXPECT_LT(frame - std::stoull(range, nullptr, 16), 1 << 17);
      break;
    }
    rights_below = rights;
  }
  EXPECT_EQ(rights_below, "---p");
}

}  // namespace
}  // namespace elf
