#include <atomic>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "elf_core/cpus.h"
#include "elf_core/seating.h"
#include "models/policy.h"
#include "selfplay/player.h"

namespace elf::cli {
namespace {

GameChannel random_channel(const GameSpec& spec, int batch_size) {
  GameChannel channel{"actor", batch_size};
  if (spec.choice_count() > 0) channel.replies.push_back({"action"});
  if (spec.real_count() > 0) channel.replies.push_back({"real_action"});
  return channel;
}

// Replies to a batch of a `random_channel` with random legal actions.
void answer(const GameSpec& spec, const ActionSpace& space, const Batch& batch, Rng rng) {
  const std::size_t last_reply = batch.replies.specs().size() - 1;
  const std::size_t last_input = batch.inputs.specs().size() - 1;
  for (int row = 0; row < batch.rows; ++row) {
    const Row replies = batch.replies.row(row);
    space.draw(spec.masked ? batch.inputs.data<std::uint8_t>(last_input, row) : nullptr, rng,
               {replies.get<std::int32_t>(0), replies.get<float>(last_reply)});
  }
}

// Rows a second. Batches that no server takes go to `consume`.
double rate(const GameType& type, const GameChannel& channel, const GameRun& run, Seconds duration,
            const Server& consume = {}) {
  const std::unique_ptr<Context> context = start_games(type, {channel}, run);
  const Clock::time_point start = Clock::now();
  for (Seconds left = duration; left.count() > 0; left = duration - (Clock::now() - start)) {
    if (Batch* batch = context->next(left)) {
      consume(*batch);
      context->reply(*batch);
    }
  }
  const Counters counters = context->counters();
  return static_cast<double>(counters.channels[0].rows) / counters.elapsed.count();
}

// Moves a second in whole random games, which need no observation.
double playout_rate(const GameType& type, std::uint64_t seed, Seconds duration) {
  const auto game = type.create_turn_game();
  Rng rng(seed);
  double moves = 0;
  const Clock::time_point start = Clock::now();
  while (Clock::now() - start < duration) {
    for (game->reset(rng()); !game->over(); ++moves) game->play(game->random_move(rng));
  }
  return moves / seconds_since(start);
}

// Ticks a second of a real-time game, with its first script in every seat.
double tick_rate(const GameType& type, std::uint64_t seed, Seconds duration, bool observed) {
  const GameSpec& spec = type.spec();
  const std::unique_ptr<Game> game = type.create();
  Script script(type, first_script(type));
  JointAction joint(spec);
  const Table observation(spec.observations, 1);
  std::vector<float> rewards(spec.players);
  Rng rng(seed);
  double ticks = 0;
  const Clock::time_point start = Clock::now();
  for (; Clock::now() - start < duration; ticks += game->ticks().value_or(0)) {
    for (game->reset(rng()); game->status() == Status::kRunning; game->step(joint.all(), rewards)) {
      for (int player = 0; player < spec.players; ++player) {
        if (!contains(game->acting(), player)) continue;
        if (observed) game->observe(player, observation.row(0));
        script.decide(*game, player, rng, joint.of(player));
      }
    }
  }
  return ticks / seconds_since(start);
}

}  // namespace

int bench_command(Arguments& arguments) {
  std::string game;
  std::string model;
  GameRun run{.games = 1024};
  int batch_size = 128;
  float seconds = 1;
  arguments.game(game);
  arguments.option("--model", model, "Also time the games with this model choosing the actions");
  arguments.option("--games", run.games, "How many run side by side");
  arguments.option("--batch-size", batch_size, "Rows in a batch");
  arguments.option("--seconds", seconds, "For each measurement");
  arguments.option("--threads", run.threads, "Workers. 0 means every CPU that the process may use");
  arguments.option("--seed", run.seed, "The source of all chance");
  arguments.device();
  if (!arguments.parse()) return 0;
  require_range("--seconds", seconds, 0.001F, 86'400);

  const GameType type(game);
  const Seconds duration(seconds);
  GameChannel by_model{"actor", batch_size};
  if (!model.empty()) {
    const auto loaded = Model::load(model, {.placement = arguments.placement()});
    Policy::attach(std::make_shared<Policy>(type, loaded, false), by_model);
  }
  const ActionSpace space(type.spec());
  std::atomic<std::uint64_t> batches = 0;
  const Server at_random = [&](const Batch& batch) {
    answer(type.spec(), space, batch, Rng(run.seed, batches++));
  };
  const GameChannel by_consumer = random_channel(type.spec(), batch_size);
  GameChannel by_workers = by_consumer;
  by_workers.server = at_random;

  Json result = {{"game", type.name()},
                 {"games", run.games},
                 {"batch_size", batch_size},
                 {"threads", resolve_threads(run.threads)}};
  const auto report = [&](const char* key, const char* label, double value) {
    result[key] = value;
    if (!arguments.json()) print_line(fmt::format("{:42}{:12.0f} steps/s", label, value));
  };
  report("steps_per_second", "Random actions from the workers",
         rate(type, by_workers, run, duration));
  report("round_trips_per_second", "Random actions from a consumer thread",
         rate(type, by_consumer, run, duration, at_random));
  if (type.searchable()) {
    report("playout_moves_per_second", "Random games on one thread, unobserved",
           playout_rate(type, run.seed, duration));
  }
  if (type.create()->ticks()) {
    report("ticks_per_second", "Scripts on one thread, in ticks",
           tick_rate(type, run.seed, duration, false));
    report("observed_ticks_per_second", "The same, with observations",
           tick_rate(type, run.seed, duration, true));
  }
  if (!model.empty()) {
    run.devices = arguments.placement().devices();
    report("model_steps_per_second", "Actions from the model", rate(type, by_model, run, duration));
  }
  if (arguments.json()) print_line(json_text(result));
  return 0;
}

}  // namespace elf::cli
