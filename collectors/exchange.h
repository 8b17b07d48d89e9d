#pragma once

#include <atomic>
#include <boost/lockfree/queue.hpp>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>

#include "collectors/collector.h"

namespace elf {

// Carries batches from workers to consumers and runs of replies back, and puts both sides to sleep
// when they have nothing to do. Batches travel without locks; the mutex only guards sleeping.
class Exchange {
 public:
  struct Snapshot {
    std::uint64_t events;
    bool stalled;   // No worker can go on until a consumer acts.
    bool finished;  // Every worker has ended.
  };

  explicit Exchange(int workers);

  // For workers.
  void publish(Collector& collector);
  bool take_reply(int worker, Run& run) { return seats_[worker].replies.pop(run); }
  // Returns at once if the worker was woken since it last slept.
  void sleep(int worker);
  void count_turn(int worker) {
    std::atomic<std::uint64_t>& turns = seats_[worker].turns;  // Nobody else writes it now.
    turns.store(turns.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  void retire(int worker);

  // For consumers.
  Collector* take_batch();
  void send_reply(const Run& run);
  void wake_all();
  // Rethrows the error that stopped the exchange, if one did.
  Snapshot snapshot();
  // Waits for any change since `seen`, or for the deadline.
  void await_change(const Snapshot& seen, Clock::time_point deadline);
  // Returns whether every worker has ended by the deadline.
  bool await_end(Clock::time_point deadline, bool or_error);

  // Without the channels.
  Counters counters();

  // The first error is the one kept.
  void stop(std::exception_ptr error = nullptr);
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }

 private:
  static constexpr std::size_t kReservedNodes = 16;

  struct Seat {
    boost::lockfree::queue<Run> replies{kReservedNodes};
    std::condition_variable alarm;
    std::optional<Clock::time_point> asleep_since;
    std::atomic<bool> woken = false;
    bool retired = false;
    alignas(64) std::atomic<std::uint64_t> turns = 0;
  };

  // Both need the mutex.
  void wake(Seat& seat);
  void announce();

  boost::lockfree::queue<Collector*> ready_{kReservedNodes};
  std::deque<Seat> seats_;
  std::atomic<bool> stopped_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable ended_;
  std::atomic<std::uint64_t> events_ = 0;
  int awake_;  // A worker counts from the moment it is woken, before it runs.
  int unfinished_;
  std::exception_ptr error_;
  Seconds workers_slept_{};
  Seconds consumers_waited_{};
};

}  // namespace elf
