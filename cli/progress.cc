#include "cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>

namespace elf::cli {

int watch(const std::function<bool(Seconds)>& wait, const std::function<void()>& stop,
          const std::function<SearchCounts()>& counts, std::int64_t games) {
  std::atomic<int> status = 0;
  EventLoop events;
  events.on_interrupt([&](int signal) {
    status = 128 + signal;
    stop();
  });

  // A terminal gets one line that is rewritten, and a log a line now and then.
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const Clock::time_point start = Clock::now();
  while (!wait(Seconds(terminal ? 0.25 : 10))) {
    const SearchCounts done = counts();
    const double rate = static_cast<double>(done.evaluations) / seconds_since(start);
    fmt::print(stderr, "{} of {} games{}{}", done.jobs, games,
               rate > 0 ? fmt::format(", {:.0f} evaluations/s", rate) : "",
               terminal ? "\x1b[K\r" : "\n");
  }
  if (terminal) fmt::print(stderr, "\x1b[K");
  if (status != 0) fmt::print(stderr, "stopped after {} of {} games\n", counts().jobs, games);
  return status;
}

}  // namespace elf::cli
