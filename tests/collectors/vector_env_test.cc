#include "collectors/vector_env.h"

#include <thread>

#include "tests/support.h"
#include "tests/toy_games.h"

namespace elf {
namespace {

// Slow enough for its steps to be shared between threads.
struct SlowDrift : Drift {
  using Drift::Drift;
  void step(std::span<const Action> actions, std::span<float> rewards) override {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
    Drift::step(actions, rewards);
  }
};

std::vector<float> trace(AutoReset mode, int threads) {
  constexpr int kGames = 7;
  const GameType type = type_of<SlowDrift>();
  VectorEnv env(type, kGames, mode, threads, 5);
  const Table seen(type.spec().observations, kGames);
  std::array<float, kGames> pushes{};
  std::array<float, kGames> rewards{};
  std::array<std::uint8_t, kGames> terminated{};
  std::array<std::uint8_t, kGames> truncated{};
  std::vector<float> all;
  Rng rng;
  env.reset(seen.row(0));
  for (int step = 0; step < 50; ++step) {
    for (float& push : pushes) push = 4 * rng.uniform() - 2;
    env.step({.reals = pushes.data()},
             {seen.row(0), rewards.data(), terminated.data(), truncated.data()});
    for (int game = 0; game < kGames; ++game) {
      all.insert(all.end(), {*seen.data<float>(0, game), rewards[game],
                             static_cast<float>(terminated[game] + 2 * truncated[game])});
    }
  }
  return all;
}

TEST(VectorEnv, TheThreadCountChangesNothing) {
  for (const AutoReset mode : {AutoReset::kNextStep, AutoReset::kSameStep}) {
    EXPECT_EQ(trace(mode, 1), trace(mode, 3));
  }
  EXPECT_NE(trace(AutoReset::kNextStep, 1), trace(AutoReset::kSameStep, 1));
}

struct AlreadyOver : Drift {
  using Drift::Drift;
  Status status() const override { return Status::kTerminated; }
};

TEST(VectorEnv, AnEpisodeWithoutAStepIsAnError) {
  const GameType type = type_of<AlreadyOver>();
  const Table seen(type.spec().observations, 1);
  EXPECT_ERROR(VectorEnv(type, 1, AutoReset::kNextStep).reset(seen.row(0)),
               "over before it starts");
}

}  // namespace
}  // namespace elf
