#include "collectors/stall_watch.h"

#include <utility>

namespace elf {

std::optional<std::string> StallWatch::check(const Context& context) {
  const Seconds period = Clock::now() - last_look_;
  if (!last_seen_.empty() && period < patience_) return std::nullopt;
  last_look_ = Clock::now();
  const Counters now = context.counters();
  const std::vector<WorkerCounters> before = std::exchange(last_seen_, now.workers);

  std::string cause = "no game has moved";
  std::size_t moving = 0;
  for (std::size_t worker = 0; worker < before.size(); ++worker) {
    if (now.workers[worker].turns != before[worker].turns) {
      ++moving;
    } else if (now.workers[worker].awake) {
      cause = fmt::format("worker {} has been inside one call of a game or a model", worker);
      moving = 0;
      break;
    }
  }
  if (before.empty() || moving > 0) return std::nullopt;
  return fmt::format("{} for {:.1f} s; {}", cause, period.count(), now.describe_waits());
}

}  // namespace elf
