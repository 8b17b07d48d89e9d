#include "collectors/context.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "collectors/worker.h"
#include "elf_core/cpus.h"

namespace elf {
namespace {

constexpr int kMaxCollectors = 1024;
constexpr int kMostUsefulCollectors = 16;
constexpr Seconds kPollPeriod{0.05};
constexpr std::chrono::hours kMaxTimeout{24};

std::vector<Channel> settled(std::vector<Channel> channels, std::int64_t games, int workers,
                             std::span<const Device> devices) {
  std::int64_t total_rows = 0;
  for (const Channel& channel : channels) {
    const auto of = [&](const char* what) {
      return fmt::format("the {} of channel '{}'", what, channel.name);
    };
    require_range(of("batch size"), channel.batch_size, 1, Channel::kMaxBatchSize);
    require_range(of("history"), channel.history, 1, Channel::kMaxHistory);
    require_range(of("collectors"), channel.collectors, 0, kMaxCollectors);
    require_range(of("time-out"), channel.timeout.count(), 0, Seconds(kMaxTimeout).count());
    total_rows += channel.batch_size;
  }
  double bytes = 0;
  for (Channel& channel : channels) {
    if (channel.server) {
      channel.collectors = 0;
    } else if (channel.collectors == 0) {
      channel.collectors = static_cast<int>(std::clamp<std::int64_t>(
          games / std::ssize(devices) / total_rows, 1, kMostUsefulCollectors));
    }
    for (const Device& device : devices) {
      const int shared = Group::collectors_for(channel, device);
      bytes += (row_bytes(channel.inputs) * channel.history + row_bytes(channel.replies)) *
               channel.batch_size * (shared > 0 ? shared : workers);
    }
  }
  require_memory("the channels' batches", bytes);
  return channels;
}

Clock::time_point after(Seconds timeout) {
  require(timeout.count() >= 0, "a time limit cannot be {} seconds", timeout.count());
  return Clock::now() +
         std::chrono::duration_cast<Clock::duration>(std::min(timeout, Context::kForever));
}

}  // namespace

struct Context::State {
  static std::unique_ptr<State> create(std::vector<Channel> channels,
                                       std::vector<std::unique_ptr<Actor>> actors, int threads,
                                       std::vector<Device> devices);
  State(std::vector<Channel> channels, std::vector<Device> devices, int workers)
      : wiring(std::move(channels), std::move(devices), workers) {}
  // Threads are joined next, also when `create` throws.
  ~State() { wiring.exchange.stop(); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  Counters counters();
  Collector* break_stall(const Exchange::Snapshot& seen, bool may_wait);

  Clock::time_point start = Clock::now();
  Wiring wiring;
  std::vector<std::unique_ptr<Actor>> actors;
  std::deque<Worker> workers;
  std::vector<std::jthread> threads;
  std::vector<std::jthread> streams;
};

std::unique_ptr<Context::State> Context::State::create(std::vector<Channel> channels,
                                                       std::vector<std::unique_ptr<Actor>> actors,
                                                       int threads, std::vector<Device> devices) {
  require(!devices.empty(), "a context needs a device");
  const auto count = static_cast<int>(actors.size());
  const auto device_count = static_cast<int>(devices.size());
  const int workers = std::min(resolve_threads(threads), count);
  std::int64_t games = 0;
  for (const auto& actor : actors) games += actor->games();
  channels = settled(std::move(channels), games, workers, devices);
  auto state = std::make_unique<State>(std::move(channels), std::move(devices), workers);
  state->actors = std::move(actors);
  for (int index = 0; index < workers; ++index) {
    Worker& worker = state->workers.emplace_back(state->wiring, index);
    for (int actor = index; actor < count; actor += workers) {
      worker.adopt(*state->actors[actor], actor % device_count);
    }
    state->threads.emplace_back([&worker] { worker.run(); });
  }
  for (Group& group : state->wiring.groups) {
    for (int stream = 0; stream < group.streams(); ++stream)
      state->streams.emplace_back([&group](const std::stop_token& stop) { group.stream(stop); });
  }
  return state;
}

Counters Context::State::counters() {
  Counters result = wiring.exchange.counters();
  result.elapsed = Clock::now() - start;
  for (int index = 0; index < std::ssize(wiring.channels); ++index) {
    const Channel& channel = wiring.channels[index];
    result.channels.push_back({channel.name, channel.batch_size});
    for (int device = 0; device < std::ssize(wiring.devices); ++device) {
      wiring.group(index, device).add_to(result.channels.back());
    }
  }
  return result;
}

// No worker can go on, so batches leave short: first those with replies, since the others may
// still fill once these are answered.
Collector* Context::State::break_stall(const Exchange::Snapshot& seen, bool may_wait) {
  for (Group& group : wiring.groups) {
    if (group.has_replies() || seen.finished) group.flush();
  }
  if (Collector* collector = wiring.exchange.take_batch()) return collector;

  const Counters now = counters();
  int out = 0;
  int with_caller = 0;
  for (const ChannelCounters& channel : now.channels) {
    out += channel.ready + channel.held;
    with_caller += channel.held_by_caller;
  }
  const Exchange::Snapshot again = wiring.exchange.snapshot();
  if (seen.finished || !again.stalled || again.events != seen.events) return nullptr;
  if (out == with_caller) {
    for (Group& group : wiring.groups) group.flush_if_awaited();
    if (Collector* collector = wiring.exchange.take_batch()) return collector;
  }
  if (!may_wait && out > 0 && out == with_caller &&
      wiring.exchange.snapshot().events == seen.events) {
    fail("no batch can come until those already taken are given back: {}", now.describe_waits());
  }
  return nullptr;
}

Context::Context(std::vector<Channel> channels, std::vector<std::unique_ptr<Actor>> actors,
                 int threads, std::vector<Device> devices)
    : state_(State::create(std::move(channels), std::move(actors), threads, std::move(devices))) {}

Context::~Context() = default;

Batch* Context::next(Seconds timeout, const std::function<void()>& poll) {
  State& state = *state_;
  Exchange& exchange = state.wiring.exchange;
  const Clock::time_point deadline = after(timeout);
  Clock::time_point next_poll = after(poll ? kPollPeriod : kForever);
  while (true) {
    const Exchange::Snapshot seen = exchange.snapshot();
    if (exchange.stopped()) {
      exchange.snapshot();  // Rethrows an error that has only just stopped it.
      return nullptr;
    }
    Collector* collector = exchange.take_batch();
    if (collector == nullptr && seen.stalled)
      collector = state.break_stall(seen, timeout < kForever);
    if (collector != nullptr) {
      state.wiring.group(collector->channel, collector->device).lend(*collector);
      return collector;
    }
    if (seen.finished || Clock::now() >= deadline) return nullptr;
    exchange.await_change(seen, std::min(deadline, next_poll));
    if (Clock::now() >= next_poll) {
      poll();
      next_poll = after(kPollPeriod);
    }
  }
}

void Context::reply(Batch& batch) {
  state_->wiring.group(batch.channel, batch.device).reply(static_cast<Collector&>(batch));
}

bool Context::wait(Seconds timeout) {
  Exchange& exchange = state_->wiring.exchange;
  exchange.await_end(after(timeout), true);
  return exchange.snapshot().finished;
}

bool Context::stop(Seconds patience) {
  state_->wiring.exchange.stop();
  return state_->wiring.exchange.await_end(after(patience), false);
}

void Context::discard_actors() {
  std::exchange(state_->streams, {});  // They check replies with the actors.
  std::exchange(state_->actors, {});
}

bool Context::done() const {
  const auto is_empty = [](const ChannelCounters& each) { return each.filling + each.ready == 0; };
  return state_->wiring.exchange.snapshot().finished &&
         std::ranges::all_of(counters().channels, is_empty);
}

std::string Context::name_of_first_row(const Batch& batch) {
  const Piece& piece = static_cast<const Collector&>(batch).pieces[0];
  return piece.task->actor->name_of_row(piece.offset);
}

const std::vector<Channel>& Context::channels() const { return state_->wiring.channels; }

Counters Context::counters() const { return state_->counters(); }

}  // namespace elf
