#pragma once

#include <vector>

#include "collectors/group.h"

namespace elf {

// What the workers of a context share.
struct Wiring {
  Wiring(std::vector<Channel> channel_specs, std::vector<Device> device_specs, int workers);

  Group& group(int channel, int device) { return groups[channel * devices.size() + device]; }

  std::vector<Channel> channels;
  std::vector<Device> devices;
  Exchange exchange;
  std::deque<Group> groups;
  std::optional<EventLoop> timers;  // Last, so that it stops before the groups go.
};

// The loop of one thread over the actors that it owns.
class Worker {
 public:
  Worker(Wiring& wiring, int index);

  // An actor's rows always go to the same device.
  void adopt(Actor& actor, int device);

  // Returns when all its actors are done, or the exchange stops. An error stops the exchange.
  void run();

 private:
  // The actors that want rows of one channel.
  struct Queue {
    std::deque<Task*> tasks;
    std::int64_t rows = 0;           // That they have yet to write.
    int rows_to_send = 0;            // Fewer wait until every actor has had its turn.
    std::optional<Collector> owned;  // This worker's batch, if it runs the channel's server.
  };

  // The actors bound to one device.
  struct Lane {
    std::vector<Task*> runnable;
    std::deque<Queue> queues;  // By channel.
  };

  void advance_actors(int device);
  // Writes batches for as long as the queue has `least_rows` rows and there is room.
  void send(int channel, int device, int least_rows);
  // Returns whether any of the rows' actors waits for the batch to come back.
  bool fill(Collector& collector, int first, int count);
  void deliver(const Collector& collector, int first, int count);

  Wiring& wiring_;
  int index_;
  std::deque<Task> tasks_;
  std::vector<Lane> lanes_;
  std::vector<Task*> turn_;
  std::size_t live_actors_ = 0;
};

}  // namespace elf
