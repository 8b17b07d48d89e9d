#include "cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>

namespace elf::cli {

int watch(SearchRun& run, std::int64_t games) {
  std::atomic<int> status = 0;
  EventLoop events;
  events.on_interrupt([&](int signal) {
    status = 128 + signal;
    run.stop();
  });

  // A terminal gets one line that is rewritten, and a log a line now and then.
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const Clock::time_point start = Clock::now();
  while (!run.wait(Seconds(terminal ? 0.25 : 10))) {
    const SearchCounts counts = run.counts();
    fmt::print(stderr, "{} of {} games, {:.0f} evaluations/s{}", counts.jobs, games,
               static_cast<double>(counts.evaluations) / seconds_since(start),
               terminal ? "\x1b[K\r" : "\n");
  }
  if (terminal) fmt::print(stderr, "\x1b[K");
  if (status != 0) fmt::print(stderr, "stopped after {} of {} games\n", run.counts().jobs, games);
  return status;
}

}  // namespace elf::cli
