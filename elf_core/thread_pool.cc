#include "elf_core/thread_pool.h"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace elf {

struct ThreadPool::Crew {
  // Runs tasks until none is left to start. The lock is released around each.
  void work(std::unique_lock<std::mutex>& lock) {
    while (started < count) {
      const std::int64_t index = started++;
      std::exception_ptr thrown;
      lock.unlock();
      try {
        (*task)(index);
      } catch (...) {
        thrown = std::current_exception();
      }
      lock.lock();
      if (!error) error = std::move(thrown);
      if (++finished == count) done.notify_one();
    }
  }

  std::mutex mutex;
  std::condition_variable_any posted;
  std::condition_variable done;
  const Task* task = nullptr;  // Null between loops.
  std::int64_t count = 0;
  std::int64_t started = 0;
  std::int64_t finished = 0;
  std::exception_ptr error;
  std::vector<std::jthread> helpers;  // Last, so that they are joined first.
};

ThreadPool::ThreadPool(int threads) : threads_(threads), crew_(std::make_unique<Crew>()) {
  for (int helper = 1; helper < threads; ++helper) {
    crew_->helpers.emplace_back([&crew = *crew_](const std::stop_token& stop) {
      std::unique_lock lock(crew.mutex);
      while (crew.posted.wait(lock, stop, [&] { return crew.started < crew.count; })) {
        crew.work(lock);
      }
    });
  }
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::for_each(std::int64_t count, const Task& task) {
  if (threads_ > 1 && count > 1 && !crew_.forked()) {
    Crew& crew = *crew_;
    std::unique_lock lock(crew.mutex);
    if (crew.task == nullptr) {
      crew.task = &task;
      crew.count = count;
      crew.started = crew.finished = 0;
      crew.posted.notify_all();
      crew.work(lock);
      crew.done.wait(lock, [&] { return crew.finished == count; });
      crew.task = nullptr;
      if (crew.error) std::rethrow_exception(std::exchange(crew.error, nullptr));
      return;
    }
  }
  for (std::int64_t index = 0; index < count; ++index) task(index);
}

}  // namespace elf
