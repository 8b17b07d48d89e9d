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
  void take_replies();
  void advance_actors(int device);
  void serve(Collector& collector, std::vector<Actor*>& waiting, std::vector<Actor*>& runnable);
  void submit(Group& group, std::vector<Actor*>& waiting, std::vector<Actor*>& runnable);

  // The actors bound to one device.
  struct Lane {
    std::vector<Actor*> runnable;
    std::vector<std::vector<Actor*>> waiting;     // By channel: those that want a row.
    std::vector<std::optional<Collector>> owned;  // By channel: this worker's batch, if served.
  };

  Wiring& wiring_;
  int index_;
  std::vector<Lane> lanes_;
  std::size_t live_actors_ = 0;
};

}  // namespace elf
