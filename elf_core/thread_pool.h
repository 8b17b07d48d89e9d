#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>

namespace elf {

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
  pid_t process_;
  std::unique_ptr<Crew> crew_;
};

}  // namespace elf
