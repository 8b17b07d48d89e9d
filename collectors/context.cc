#include "collectors/context.h"

#include <algorithm>
#include <thread>

#include "collectors/worker.h"
#include "elf_core/cpus.h"
#include "elf_core/error.h"

namespace elf {
namespace {

constexpr int kMaxBatchSize = 1 << 20;
constexpr int kMaxCollectors = 1024;
constexpr int kMostUsefulCollectors = 16;

std::vector<Channel> settled(std::vector<Channel> channels, std::int64_t actors_per_device) {
  std::int64_t total_rows = 0;
  for (const Channel& channel : channels) {
    require_range(fmt::format("the batch size of channel '{}'", channel.name), channel.batch_size,
                  1, kMaxBatchSize);
    require_range(fmt::format("the collectors of channel '{}'", channel.name), channel.collectors,
                  0, kMaxCollectors);
    total_rows += channel.batch_size;
  }
  for (Channel& channel : channels) {
    if (channel.server) {
      channel.collectors = 0;
    } else if (channel.collectors == 0) {
      channel.collectors = static_cast<int>(
          std::clamp<std::int64_t>(actors_per_device / total_rows, 1, kMostUsefulCollectors));
    }
  }
  return channels;
}

Clock::time_point after(Context::Duration timeout) {
  return Clock::now() +
         std::chrono::duration_cast<Clock::duration>(std::min(timeout, Context::kForever));
}

}  // namespace

struct Context::State {
  State(std::vector<Channel> channels, std::vector<Device> devices, int workers)
      : wiring(std::move(channels), std::move(devices), workers) {}
  // Threads are joined next, also when the context's constructor throws.
  ~State() { wiring.exchange.stop(); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  Wiring wiring;
  std::vector<std::unique_ptr<Actor>> actors;
  std::deque<Worker> workers;
  std::vector<std::jthread> threads;
};

Context::Context(std::vector<Channel> channels, std::vector<std::unique_ptr<Actor>> actors,
                 int threads, std::vector<Device> devices) {
  require(!devices.empty(), "a context needs a device");
  const auto count = static_cast<int>(actors.size());
  const auto device_count = static_cast<int>(devices.size());
  const int workers = std::min(resolve_threads(threads), count);
  state_ = std::make_unique<State>(settled(std::move(channels), count / device_count),
                                   std::move(devices), workers);
  state_->actors = std::move(actors);
  for (int index = 0; index < workers; ++index) {
    Worker& worker = state_->workers.emplace_back(state_->wiring, index);
    for (int actor = index; actor < count; actor += workers) {
      worker.adopt(*state_->actors[actor], actor % device_count);
    }
    state_->threads.emplace_back([&worker] { worker.run(); });
  }
}

Context::~Context() = default;

Batch* Context::next(Duration timeout) {
  const Clock::time_point deadline = after(timeout);
  Wiring& wiring = state_->wiring;
  while (true) {
    const Exchange::Snapshot seen = wiring.exchange.snapshot();
    if (wiring.exchange.stopped()) {
      wiring.exchange.snapshot();  // Rethrows an error that has only just stopped it.
      return nullptr;
    }
    Collector* collector = wiring.exchange.take_batch();
    if (collector == nullptr && seen.stalled) {
      // A batch without replies holds up no actor, so it may go on filling until the end.
      for (Group& group : wiring.groups) {
        if (group.has_replies() || seen.finished) group.flush();
      }
      collector = wiring.exchange.take_batch();
    }
    if (collector != nullptr) {
      wiring.group(collector->channel, collector->device).lend(*collector);
      return collector;
    }
    if (seen.finished || !wiring.exchange.await_change(seen, deadline)) return nullptr;
  }
}

void Context::reply(Batch& batch) {
  state_->wiring.group(batch.channel, batch.device).reply(static_cast<Collector&>(batch));
}

bool Context::wait(Duration timeout) {
  const Clock::time_point deadline = after(timeout);
  Exchange& exchange = state_->wiring.exchange;
  while (true) {
    const Exchange::Snapshot seen = exchange.snapshot();
    if (seen.finished) return true;
    if (!exchange.await_change(seen, deadline)) return false;
  }
}

void Context::stop() { state_->wiring.exchange.stop(); }

}  // namespace elf
