#include <benchmark/benchmark.h>

#include <algorithm>

#include "collectors/context.h"

namespace elf {
namespace {

constexpr int kActors = 1024;
constexpr int kTrips = 1000;

class Echo final : public Actor {
 public:
  int advance() override { return count_ < kTrips ? 0 : kDone; }
  void write(Row inputs) override { inputs.get<std::int32_t>()[0] = count_; }
  void read(Row replies) override { count_ = replies.get<std::int32_t>()[0] + 1; }

 private:
  int count_ = 0;
};

void echo(Batch& batch) {
  std::copy_n(batch.inputs.tensors()[0].data<std::int32_t>(), batch.rows,
              batch.replies.tensors()[0].data<std::int32_t>());
}

// An item is one row's way to the model and back, with one worker.
void round_trips(benchmark::State& state) {
  Channel channel{"echo", 128, {{"in", DType::kInt32}}, {{"out", DType::kInt32}}};
  if (state.range(0) == 0) channel.server = echo;
  while (state.KeepRunning()) {
    std::vector<std::unique_ptr<Actor>> actors(kActors);
    for (auto& actor : actors) actor = std::make_unique<Echo>();
    Context context({channel}, std::move(actors), 1);
    while (Batch* batch = context.next()) {
      echo(*batch);
      context.reply(*batch);
    }
  }
  state.SetItemsProcessed(state.iterations() * kActors * kTrips);
}

BENCHMARK(round_trips)->ArgName("consumer_thread")->Arg(0)->Arg(1)->UseRealTime();

}  // namespace
}  // namespace elf
