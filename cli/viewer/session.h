#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "cli/viewer/mind.h"
#include "cli/viewer/sitting.h"

namespace elf::cli::viewer {

// A sitting whose agents work on a thread of their own, which holds no lock while they think.
class Session {
 public:
  // The opponent's and the stand-in's, which may be one.
  using Minds = std::array<std::shared_ptr<Mind>, 2>;

  Session(std::unique_ptr<Sitting> sitting, Minds minds);

  // The only way to the sitting.
  template <class Visit>
  auto visit(const Visit& visit) {
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();  // Takes effect once the lock is free.
    return visit(*sitting_);
  }

  void wait_until_idle();

 private:
  using Task = Sitting::Task;

  void work(const std::stop_token& stop);
  // Brings `playback_` and the minds to the sitting's last position.
  void catch_up();
  // These let go of the lock while they think.
  void think(const Task& task, std::unique_lock<std::mutex>& lock);
  void judge_ownership(const Task& task, std::unique_lock<std::mutex>& lock);
  bool is_wanted(const Task& task);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::unique_ptr<Sitting> sitting_;

  // The thread's own.
  Minds minds_;
  Playback playback_;
  int epoch_ = 0;
  int steps_ = 0;
  std::stop_token stop_;

  std::jthread thread_;  // Last: it uses all the rest.
};

}  // namespace elf::cli::viewer
