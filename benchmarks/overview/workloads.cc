// Does one piece of work through the C++ interface, on one thread, and prints its rate:
// elf_workloads NAME ARGUMENT...

#include <fmt/format.h>

#include <algorithm>

#include "collectors/event_loop.h"
#include "collectors/vector_env.h"
#include "kernels/cpu/product.h"
#include "kernels/floats.h"
#include "kernels/grids.h"
#include "models/model_evaluator.h"
#include "models/self_check.h"
#include "selfplay/self_play.h"

namespace elf {
namespace {

using Words = std::vector<std::string>;

// Items a second, as the median of five spells.
template <class Work>
double rate_of(std::int64_t items, const Work& work) {
  std::array<double, 5> rates{};
  for (double& rate : rates) {
    const Clock::time_point start = Clock::now();
    std::int64_t done = 0;
    for (std::int64_t calls = 1; Clock::now() - start < Seconds(0.1); calls += calls / 2 + 1) {
      for (std::int64_t call = 0; call < calls; ++call) work();
      done += calls * items;
    }
    rate = static_cast<double>(done) / Seconds(Clock::now() - start).count();
  }
  std::ranges::sort(rates);
  return rates[2];
}

double step_envs(const Words& words) {
  const GameType type("cartpole");
  const int count = std::stoi(words.at(0));
  VectorEnv envs(type, count, AutoReset::kNextStep, 1);
  const Table observations(type.spec().observations, count);
  std::vector<float> rewards(count);
  std::vector<std::uint8_t> ends(2 * rewards.size());
  std::vector<std::int32_t> choices(count + 4096);
  Rng rng(0);
  std::ranges::generate(choices, [&] { return rng.below(2); });
  envs.reset(observations.row(0));
  return rate_of(count, [&] {
    envs.step({&choices[rng.below(4096)]},
              {observations.row(0), rewards.data(), ends.data(), &ends[count]});
  });
}

double play_itself(const Words& words) {
  const GameType type(words.at(0));
  const Agent agent = make_agent(type, words.at(1), {});
  const SelfPlayOptions options{.games = std::stoi(words.at(3)),
                                .simulations = std::stoi(words.at(2))};
  const Clock::time_point start = Clock::now();
  const auto run = start_self_play(type, agent, options, {.threads = 1}, [](const Episode&) {});
  run->wait();
  return static_cast<double>(run->counts().simulations) / Seconds(Clock::now() - start).count();
}

double multiply_rows(const Words& words) {
  const int rows = std::stoi(words.at(0));
  const int side = std::stoi(words.at(1)) / 16;
  const Layout layout(balanced_grid(side, side, 0.25, 0).cells, side, side, 16);
  const std::int64_t size = std::int64_t{rows} * layout.inputs();
  const Floats weights(layout.weight_count());
  const Floats x(size);
  const Floats y(size);
  std::fill_n(weights.data(), layout.weight_count(), 0.5F);
  std::fill_n(x.data(), size, 0.5F);
  return rate_of(rows,
                 [&] { cpu::multiply(layout, weights.data(), nullptr, x.data(), y.data(), rows); });
}

double run_model(const Words& words) {
  const auto model = Model::load(words.at(0));
  const int rows = std::stoi(words.at(1));
  const std::vector<Tensor> given = probe_inputs(model->graph(), rows);
  const std::vector<Tensor> results = model->run(given);
  const std::array inputs = {Rows::of(given.at(0), rows)};
  const std::array outputs = {Rows::of(results.at(0), rows)};
  return rate_of(rows, [&] { model->run(inputs, outputs, rows); });
}

}  // namespace
}  // namespace elf

int main(int count, char** words) try {
  const std::map<std::string, double (*)(const elf::Words&)> workloads = {
      {"step_envs", elf::step_envs},
      {"play_itself", elf::play_itself},
      {"multiply_rows", elf::multiply_rows},
      {"run_model", elf::run_model}};
  const elf::Words given(words + 1, words + count);
  fmt::print("{}\n", workloads.at(given.at(0))({given.begin() + 1, given.end()}));
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
