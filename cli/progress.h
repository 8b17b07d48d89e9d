#pragma once

#include <cstdint>

#include "collectors/event_loop.h"
#include "selfplay/search_run.h"

namespace elf::cli {

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Waits for a run of `games` games, and shows its progress on stderr. SIGINT or SIGTERM stops it.
// Returns the exit status: 0, or 128 plus the signal.
int watch(const std::function<bool(Seconds)>& wait, const std::function<void()>& stop,
          const std::function<SearchCounts()>& counts, std::int64_t games);

template <class Run>
int watch(Run& run, std::int64_t games) {
  return watch(std::bind_front(&Run::wait, &run), std::bind_front(&Run::stop, &run),
               std::bind_front(&Run::counts, &run), games);
}

}  // namespace elf::cli
