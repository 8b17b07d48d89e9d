#include "collectors/exchange.h"

#include <thread>
#include <utility>

namespace elf {
namespace {

// Sleeping and being woken costs more than many a wait lasts, so a thread first yields for a while.
// That must outlast a slow wake-up, or two threads that have slept once would sleep at every turn.
template <class Condition>
void linger(std::unique_lock<std::mutex>& lock, Clock::time_point start, const Condition& done) {
  constexpr std::chrono::microseconds kPatience{300};
  lock.unlock();
  while (!done() && Clock::now() < start + kPatience) std::this_thread::yield();
  lock.lock();
}

}  // namespace

Exchange::Exchange(int workers) : seats_(workers), awake_(workers), unfinished_(workers) {}

void Exchange::publish(Collector& collector) {
  ready_.push(&collector);
  const std::scoped_lock lock(mutex_);
  announce();
}

void Exchange::sleep(int worker) {
  Seat& seat = seats_[worker];
  std::unique_lock lock(mutex_);
  if (!seat.woken) {
    const auto woken = [&] { return seat.woken.load(); };
    const Clock::time_point start = seat.asleep_since.emplace(Clock::now());
    if (--awake_ == 0) announce();
    linger(lock, start, woken);
    seat.alarm.wait(lock, woken);
  }
  seat.woken = false;
}

void Exchange::retire(int worker) {
  const std::scoped_lock lock(mutex_);
  seats_[worker].retired = true;
  --awake_;
  if (--unfinished_ == 0) ended_.notify_all();
  announce();
}

Collector* Exchange::take_batch() {
  Collector* collector = nullptr;
  return ready_.pop(collector) ? collector : nullptr;
}

void Exchange::send_reply(const Run& run) {
  Seat& seat = seats_[run.worker];
  seat.replies.push(run);
  const std::scoped_lock lock(mutex_);
  wake(seat);
}

void Exchange::wake_all() {
  const std::scoped_lock lock(mutex_);
  for (Seat& seat : seats_) wake(seat);
}

Exchange::Snapshot Exchange::snapshot() {
  const std::scoped_lock lock(mutex_);
  if (error_) std::rethrow_exception(error_);
  return {events_, awake_ == 0, unfinished_ == 0};
}

void Exchange::await_change(const Snapshot& seen, Clock::time_point deadline) {
  const auto changed = [&] { return events_ != seen.events; };
  const Clock::time_point start = Clock::now();
  std::unique_lock lock(mutex_);
  linger(lock, start, changed);
  changed_.wait_until(lock, deadline, changed);
  consumers_waited_ += Clock::now() - start;
}

bool Exchange::await_end(Clock::time_point deadline, bool or_error) {
  std::unique_lock lock(mutex_);
  ended_.wait_until(lock, deadline, [&] { return unfinished_ == 0 || (or_error && error_); });
  return unfinished_ == 0;
}

Counters Exchange::counters() {
  const std::scoped_lock lock(mutex_);
  Counters result{.games_waited = workers_slept_, .consumers_waited = consumers_waited_};
  for (const Seat& seat : seats_) {
    if (seat.asleep_since) result.games_waited += Clock::now() - *seat.asleep_since;
    result.workers.push_back({seat.turns, !seat.asleep_since && !seat.retired});
  }
  result.games_waited /= static_cast<double>(std::max<std::size_t>(seats_.size(), 1));
  return result;
}

void Exchange::stop(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  if (!error_) error_ = std::move(error);
  stopped_ = true;
  for (Seat& seat : seats_) wake(seat);
  announce();
  ended_.notify_all();
}

void Exchange::wake(Seat& seat) {
  if (seat.asleep_since) {
    workers_slept_ += Clock::now() - *seat.asleep_since;
    seat.asleep_since.reset();
    ++seat.turns;
    ++awake_;
    seat.alarm.notify_one();
  }
  seat.woken = true;
}

void Exchange::announce() {
  ++events_;
  changed_.notify_all();
}

}  // namespace elf
