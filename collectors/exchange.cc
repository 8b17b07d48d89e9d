#include "collectors/exchange.h"

#include <utility>

namespace elf {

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
    seat.asleep = true;
    if (--awake_ == 0) announce();
    seat.alarm.wait(lock, [&] { return seat.woken; });
  }
  seat.woken = false;
}

void Exchange::retire() {
  const std::scoped_lock lock(mutex_);
  --awake_;
  --unfinished_;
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

bool Exchange::await_change(const Snapshot& seen, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline, [&] { return events_ != seen.events; });
}

void Exchange::stop(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  if (!error_) error_ = std::move(error);
  stopped_ = true;
  for (Seat& seat : seats_) wake(seat);
  announce();
}

void Exchange::wake(Seat& seat) {
  seat.woken = true;
  if (!std::exchange(seat.asleep, false)) return;
  ++awake_;
  seat.alarm.notify_one();
}

void Exchange::announce() {
  ++events_;
  changed_.notify_all();
}

}  // namespace elf
