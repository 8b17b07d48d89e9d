#include "collectors/group.h"

#include <utility>

#include "elf_core/error.h"

namespace elf {

Group::Group(const Channel& channel, int channel_index, const Device& device, int device_index,
             Exchange& exchange, EventLoop* timers)
    : channel_(channel), exchange_(exchange), timers_(timers) {
  for (int count = 0; count < channel.collectors; ++count) {
    free_.push_back(&collectors_.emplace_back(channel, channel_index, device, device_index));
  }
}

std::optional<Run> Group::claim(int worker, int wanted) {
  const std::scoped_lock lock(mutex_);
  if (open_ == nullptr) {
    if (free_.empty()) {
      starved_ = true;
      return std::nullopt;
    }
    open_ = free_.back();
    free_.pop_back();
    if (channel_.timeout.count() > 0) {
      deadline_ = Clock::now() + channel_.timeout;
      arm_timer();
    }
  }
  const Run run{open_, worker, open_->rows, std::min(wanted, channel_.batch_size - open_->rows)};
  open_->runs.push_back(run);
  open_->rows += run.count;
  ++open_->busy_runs;
  if (open_->rows == channel_.batch_size) close();
  return run;
}

void Group::commit(const Run& run) {
  const std::scoped_lock lock(mutex_);
  if (--run.collector->busy_runs == 0 && run.collector != open_) exchange_.publish(*run.collector);
}

void Group::flush() {
  const std::scoped_lock lock(mutex_);
  close();
}

void Group::lend(Collector& collector) {
  collector.replies.zero_rows(collector.rows);
  const std::scoped_lock lock(mutex_);
  collector.lent = true;
}

void Group::reply(Collector& collector) {
  const std::scoped_lock lock(mutex_);
  require(std::exchange(collector.lent, false), "this batch of channel '{}' already has its reply",
          channel_.name);
  if (!has_replies()) {
    recycle(collector);
    return;
  }
  collector.busy_runs = static_cast<int>(collector.runs.size());
  for (const Run& run : collector.runs) exchange_.send_reply(run);
}

void Group::release(const Run& run) {
  const std::scoped_lock lock(mutex_);
  if (--run.collector->busy_runs == 0) recycle(*run.collector);
}

void Group::close() {
  Collector* const closed = std::exchange(open_, nullptr);
  if (closed != nullptr && closed->busy_runs == 0) exchange_.publish(*closed);
}

void Group::recycle(Collector& collector) {
  collector.rows = 0;
  collector.runs.clear();
  free_.push_back(&collector);
  if (std::exchange(starved_, false)) exchange_.wake_all();
}

// One timer follows the deadline from batch to batch, so batches that fill in time cost no system
// call.
void Group::arm_timer() {
  if (std::exchange(timer_armed_, true)) return;
  timers_->call_at(deadline_, [this] {
    const std::scoped_lock lock(mutex_);
    timer_armed_ = false;
    if (Clock::now() >= deadline_) close();
    if (open_ != nullptr) arm_timer();
  });
}

}  // namespace elf
