#pragma once

#include <cstdint>
#include <functional>

#include "elf_core/process_bound.h"

namespace elf {

struct Share {
  int first;
  int count;
};

// One of `parts` consecutive shares of `total` items, whose sizes differ by one at most.
constexpr Share share_of(std::int64_t total, int parts, int index) {
  const auto first = static_cast<int>(total * index / parts);
  return {first, static_cast<int>(total * (index + 1) / parts) - first};
}

// Shares loops between the caller and `threads - 1` helpers, which sleep in between.
class ThreadPool {
 public:
  using Task = std::function<void(std::int64_t index)>;

  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const { return threads_; }

  // Runs task(0) to task(count - 1), and rethrows the first error. Any thread may call this: one
  // that finds the helpers taken, or lost in a fork, does the work alone.
  void for_each(std::int64_t count, const Task& task);

 private:
  struct Crew;
  int threads_;
  ProcessBound<Crew> crew_;
};

}  // namespace elf
