#pragma once

#include <optional>
#include <string>

#include "collectors/context.h"
#include "collectors/event_loop.h"

namespace elf {

// Notices a worker that is stuck in a game or a model, and a context in which nothing moves.
class StallWatch {
 public:
  explicit StallWatch(Seconds patience) : patience_(patience) {}

  // Cheap enough to call for every batch. Returns a report if a whole period has been a stall.
  std::optional<std::string> check(const Context& context);

 private:
  Seconds patience_;
  Clock::time_point last_look_;
  std::vector<WorkerCounters> last_seen_;
};

}  // namespace elf
