#include "collectors/worker.h"

#include <algorithm>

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
    for (int channel = 0; channel < std::ssize(wiring.channels); ++channel) {
      Queue& queue = lanes_[device].queues.emplace_back();
      const Channel& spec = wiring.channels[channel];
      const bool streams = wiring.group(channel, device).streams() > 0;
      if (spec.server && !streams)
        queue.owned.emplace(spec, channel, wiring.devices[device], device);
      // Short runs keep a device busy while this worker's other actors take their turns.
      constexpr int kRunForStreams = 64;
      queue.rows_to_send = streams ? std::min(spec.batch_size, kRunForStreams) : spec.batch_size;
    }
  }
}

void Worker::adopt(Actor& actor, int device) {
  lanes_[device].runnable.push_back(&tasks_.emplace_back(Task{&actor}));
  ++live_actors_;
}

void Worker::run() {
  Exchange& exchange = wiring_.exchange;
  try {
    while (live_actors_ > 0 && !exchange.stopped()) {
      for (Run run{}; exchange.take_reply(index_, run);) {
        deliver(*run.collector, run.first, run.count);
        wiring_.group(run.collector->channel, run.collector->device).release(run);
      }
      bool idle = true;
      for (int device = 0; device < std::ssize(lanes_); ++device) {
        advance_actors(device);
        for (int channel = 0; channel < std::ssize(wiring_.channels); ++channel) {
          send(channel, device, 1);
        }
        idle = idle && lanes_[device].runnable.empty();
      }
      if (idle && live_actors_ > 0) exchange.sleep(index_);
    }
  } catch (...) {
    exchange.stop(std::current_exception());
  }
  exchange.retire(index_);
}

// Gives each runnable actor one turn. A batch's worth of rows is sent at once, while it is in cache
// and so that the consumer can begin.
void Worker::advance_actors(int device) {
  Lane& lane = lanes_[device];
  turn_.swap(lane.runnable);
  for (Task* task : turn_) {
    if (wiring_.exchange.stopped()) break;
    wiring_.exchange.count_turn(index_);
    const Request request = task->actor->advance();
    if (request.channel == Request::kYield) {
      lane.runnable.push_back(task);
    } else if (request.channel == Request::kDone) {
      --live_actors_;
    } else {
      require_range("an actor's channel", request.channel, 0,
                    static_cast<int>(lane.queues.size()) - 1);
      require(request.rows > 0, "an actor asked for {} rows", request.rows);
      *task = {task->actor, request, 0, request.rows};
      lane.queues[request.channel].tasks.push_back(task);
      lane.queues[request.channel].rows += request.rows;
      send(request.channel, device, lane.queues[request.channel].rows_to_send);
    }
  }
  turn_.clear();
}

void Worker::send(int channel, int device, int least_rows) {
  Queue& queue = lanes_[device].queues[channel];
  const Channel& spec = wiring_.channels[channel];
  while (queue.rows >= least_rows && !wiring_.exchange.stopped()) {
    Group& group = wiring_.group(channel, device);
    const auto wanted = static_cast<int>(std::min<std::int64_t>(queue.rows, spec.batch_size));
    if (queue.owned) {
      Collector& collector = *queue.owned;
      collector.rows = wanted;
      fill(collector, 0, wanted);
      group.serve(collector);
      deliver(collector, 0, wanted);
    } else if (const std::optional<Run> run = group.claim(index_, wanted)) {
      group.commit(*run, fill(*run->collector, run->first, run->count));
    } else {
      return;
    }
  }
}

bool Worker::fill(Collector& collector, int first, int count) {
  Lane& lane = lanes_[collector.device];
  Queue& queue = lane.queues[collector.channel];
  // Actors wait for a server even without replies, or the context could end before it has run.
  const Channel& spec = wiring_.channels[collector.channel];
  const bool is_answered = spec.server || !spec.replies.empty();
  bool any_awaited = false;
  for (int row = first; row < first + count;) {
    Task& task = *queue.tasks.front();
    const int rows = std::min(task.request.rows - task.written, first + count - row);
    const bool awaited = task.request.hold || is_answered;
    collector.pieces[row] = {&task, task.written, rows, awaited};
    task.actor->write({collector, row, task.written, rows});
    any_awaited = any_awaited || awaited;
    row += rows;
    task.written += rows;
    if (task.written < task.request.rows) break;
    queue.tasks.pop_front();
    if (!awaited) lane.runnable.push_back(&task);
  }
  queue.rows -= count;
  return any_awaited;
}

void Worker::deliver(const Collector& collector, int first, int count) {
  collector.for_each_piece(first, count, [&](const Piece& piece, const Slice& slice) {
    if (!piece.awaited) return;
    if (!collector.replies.specs().empty()) piece.task->actor->read(slice);
    piece.task->unanswered -= piece.count;
    if (piece.task->unanswered == 0) lanes_[collector.device].runnable.push_back(piece.task);
  });
}

}  // namespace elf
