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
int watch(SearchRun& run, std::int64_t games);

}  // namespace elf::cli
