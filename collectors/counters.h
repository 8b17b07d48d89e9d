#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace elf {

using Seconds = std::chrono::duration<double>;

// Summed over the devices.
struct ChannelCounters {
  std::string name;
  int batch_size = 0;

  // Since the start.
  std::int64_t batches = 0;
  std::int64_t rows = 0;
  Seconds busy{};  // How long batches were with the server or a consumer.

  // At this moment.
  int filling = 0;  // Rows in batches that are still open.
  int ready = 0;    // Batches that no consumer has taken.
  int held = 0;     // Batches taken and not given back.
  int held_by_caller = 0;
  bool starved = false;  // Whether games wait for a free batch.
};

struct WorkerCounters {
  std::uint64_t turns = 0;  // Rises whenever it is woken or turns to an actor.
  bool awake = false;
};

struct Counters {
  Seconds elapsed{};
  Seconds games_waited{};      // For consumers, as a mean over the workers.
  Seconds consumers_waited{};  // For games, in Context::next.
  std::vector<WorkerCounters> workers{};
  std::vector<ChannelCounters> channels{};

  // What each channel is waiting for, in one line.
  std::string describe_waits() const;
};

}  // namespace elf
