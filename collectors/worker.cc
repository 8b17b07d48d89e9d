#include "collectors/worker.h"

#include <algorithm>
#include <span>

#include "elf_core/error.h"

namespace elf {

Wiring::Wiring(std::vector<Channel> channel_specs, std::vector<Device> device_specs, int workers)
    : channels(std::move(channel_specs)), devices(std::move(device_specs)), exchange(workers) {
  for (int channel = 0; channel < std::ssize(channels); ++channel) {
    if (channels[channel].timeout.count() > 0 && !timers) timers.emplace();
    for (int device = 0; device < std::ssize(devices); ++device) {
      groups.emplace_back(channels[channel], channel, devices[device], device, exchange,
                          timers ? &*timers : nullptr);
    }
  }
}

Worker::Worker(Wiring& wiring, int index)
    : wiring_(wiring), index_(index), lanes_(wiring.devices.size()) {
  for (int device = 0; device < std::ssize(lanes_); ++device) {
    Lane& lane = lanes_[device];
    lane.waiting.resize(wiring.channels.size());
    for (int channel = 0; channel < std::ssize(wiring.channels); ++channel) {
      auto& owned = lane.owned.emplace_back();
      const Channel& spec = wiring.channels[channel];
      if (spec.server) owned.emplace(spec, channel, wiring.devices[device], device);
    }
  }
}

void Worker::adopt(Actor& actor, int device) {
  lanes_[device].runnable.push_back(&actor);
  ++live_actors_;
}

void Worker::run() {
  Exchange& exchange = wiring_.exchange;
  try {
    while (live_actors_ > 0 && !exchange.stopped()) {
      take_replies();
      bool idle = true;
      for (int device = 0; device < std::ssize(lanes_); ++device) {
        advance_actors(device);
        auto& [runnable, waiting, owned] = lanes_[device];
        for (int channel = 0; channel < std::ssize(waiting); ++channel) {
          if (auto& collector = owned[channel]) {
            serve(*collector, waiting[channel], runnable);
          } else {
            submit(wiring_.group(channel, device), waiting[channel], runnable);
          }
        }
        idle = idle && runnable.empty();
      }
      if (idle && live_actors_ > 0) exchange.sleep(index_);
    }
  } catch (...) {
    exchange.stop(std::current_exception());
  }
  exchange.retire();
}

void Worker::take_replies() {
  for (Run run{}; wiring_.exchange.take_reply(index_, run);) {
    const Collector& collector = *run.collector;
    for (int row = run.first; row < run.first + run.count; ++row) {
      collector.actors[row]->read(collector.replies.row(row));
      lanes_[collector.device].runnable.push_back(collector.actors[row]);
    }
    wiring_.group(collector.channel, collector.device).release(run);
  }
}

void Worker::advance_actors(int device) {
  Lane& lane = lanes_[device];
  std::erase_if(lane.runnable, [&](Actor* actor) {
    const int wish = wiring_.exchange.stopped() ? Actor::kYield : actor->advance();
    if (wish == Actor::kYield) return false;
    if (wish == Actor::kDone) {
      --live_actors_;
    } else {
      require_range("an actor's channel", wish, 0, static_cast<int>(lane.waiting.size()) - 1);
      lane.waiting[wish].push_back(actor);
    }
    return true;
  });
}

// Every actor of this worker has had its turn, so the last batch leaves however short it is.
void Worker::serve(Collector& collector, std::vector<Actor*>& waiting,
                   std::vector<Actor*>& runnable) {
  const Channel& channel = wiring_.channels[collector.channel];
  for (std::span<Actor*> rest = waiting; !rest.empty() && !wiring_.exchange.stopped();
       rest = rest.subspan(collector.rows)) {
    const int rows = collector.rows = std::min(channel.batch_size, static_cast<int>(rest.size()));
    for (int row = 0; row < rows; ++row) rest[row]->write(collector.inputs.row(row));
    collector.replies.zero_rows(rows);
    channel.server(collector);
    if (channel.replies.empty()) continue;
    for (int row = 0; row < rows; ++row) rest[row]->read(collector.replies.row(row));
  }
  runnable.insert(runnable.end(), waiting.begin(), waiting.end());
  waiting.clear();
}

void Worker::submit(Group& group, std::vector<Actor*>& waiting, std::vector<Actor*>& runnable) {
  auto next = waiting.begin();
  while (next != waiting.end()) {
    const std::optional<Run> run = group.claim(index_, static_cast<int>(waiting.end() - next));
    if (!run) break;
    for (int row = run->first; row < run->first + run->count; ++row, ++next) {
      run->collector->actors[row] = *next;
      (*next)->write(run->collector->inputs.row(row));
    }
    group.commit(*run);
  }
  if (!group.has_replies()) runnable.insert(runnable.end(), waiting.begin(), next);
  waiting.erase(waiting.begin(), next);
}

}  // namespace elf
