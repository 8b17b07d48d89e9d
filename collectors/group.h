#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>

#include "collectors/exchange.h"

namespace elf {

// The collectors of one channel on one device. Workers claim rows of one open batch in runs, so
// the lock is taken once a run and not once a row.
//
//   free ──claim──▶ open ──full, timed out or flushed──▶ closed ──last commit──▶ consumer
//     ▲                                                                             │
//     └───────────────────last release─── workers read ◀──reply─────────────────────┘
class Group {
 public:
  // `timers` may be null if the channel has no time-out.
  Group(const Channel& channel, int channel_index, const Device& device, int device_index,
        Exchange& exchange, EventLoop* timers);

  static int collectors_for(const Channel& channel, const Device& device);

  bool has_replies() const { return !channel_.replies.empty(); }

  // Up to `wanted` rows. With no batch free, returns nothing and wakes the workers when one is.
  std::optional<Run> claim(int worker, int wanted);
  // An awaited run goes back to its worker after the reply.
  void commit(const Run& run, bool awaited);
  // Closes the open batch, however few its rows.
  void flush();
  void flush_if_awaited();

  // Runs the server on a batch that a worker owns.
  void serve(Collector& collector);
  // How many threads run the server instead, each by a call of `stream`.
  int streams() const { return channel_.server ? device_.streams : 0; }
  // An idle stream takes the open batch, however few its rows. So the device never waits while
  // there is work, and batches grow while it is busy. An error stops the exchange.
  void stream(const std::stop_token& stop);

  void lend(Collector& collector);
  void reply(Collector& collector);
  void release(const Run& run);

  void add_to(ChannelCounters& total);

 private:
  // All need the mutex.
  void count(const Collector& collector);
  void close();
  void publish(Collector& collector);
  void recycle(Collector& collector);
  void arm_timer();

  const Channel& channel_;
  const Device& device_;
  Exchange& exchange_;
  EventLoop* timers_;
  std::deque<Collector> collectors_;

  std::mutex mutex_;
  std::vector<Collector*> free_;
  Collector* open_ = nullptr;  // Never empty, never full.
  std::deque<Collector*> for_streams_;
  std::condition_variable_any has_rows_;
  Clock::time_point deadline_;
  bool timer_armed_ = false;
  bool starved_ = false;
  ChannelCounters counters_;
};

}  // namespace elf
