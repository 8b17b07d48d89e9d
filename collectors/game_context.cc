#include "collectors/game_context.h"

#include "collectors/game_actor.h"
#include "elf_core/cpus.h"
#include "elf_core/thread_pool.h"

namespace elf {
namespace {

// A set waits for all its rows, so it is kept within one batch. Every worker gets as many.
int set_count(const FramePlan& plan, const GameRun& run) {
  int largest = 256;
  for (const Channel& channel : plan.channels) {
    if (!channel.replies.empty()) largest = std::clamp(channel.batch_size, 1, largest);
  }
  const int threads = resolve_threads(run.threads);
  const int sets =
      std::max((run.games + largest - 1) / largest, static_cast<int>(run.devices.size()));
  return std::min((sets + threads - 1) / threads * threads, run.games);
}

}  // namespace

std::unique_ptr<Context> start_games(const GameType& type, const std::vector<GameChannel>& channels,
                                     const GameRun& run) {
  require_range("the number of games", run.games, 1, kMaxGames);
  require(run.episodes >= 0, "the number of episodes cannot be {}", run.episodes);
  const auto plan = std::make_shared<const FramePlan>(type.spec(), channels);
  require_memory("the games' frames",
                 (row_bytes(plan->keys) + row_bytes(plan->recorded_keys) * plan->depth) *
                     run.games * type.spec().players);
  const int sets = set_count(*plan, run);
  std::vector<std::unique_ptr<Actor>> actors;
  for (int index = 0; index < sets; ++index) {
    const auto [first, count] = share_of(run.games, sets, index);
    actors.push_back(std::make_unique<GameActor>(plan, type.create_set(count), first, count, run));
  }
  return std::make_unique<Context>(plan->channels, std::move(actors), run.threads, run.devices);
}

}  // namespace elf
