#include "collectors/group.h"

#include <utility>

#include "elf_core/error.h"

namespace elf {

int Group::collectors_for(const Channel& channel, const Device& device) {
  if (!channel.server) return channel.collectors;
  // Beside those of the streams, one is being filled and one read.
  return device.streams > 0 ? device.streams + 2 : 0;
}

Group::Group(const Channel& channel, int channel_index, const Device& device, int device_index,
             Exchange& exchange, EventLoop* timers)
    : channel_(channel), device_(device), exchange_(exchange), timers_(timers) {
  for (int count = 0; count < collectors_for(channel, device); ++count) {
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
      deadline_ = Clock::now() + std::chrono::ceil<Clock::duration>(channel_.timeout);
      arm_timer();
    }
  }
  const Run run{open_, worker, open_->rows, std::min(wanted, channel_.batch_size - open_->rows)};
  open_->rows += run.count;
  ++open_->busy_runs;
  if (open_->rows == channel_.batch_size) close();
  return run;
}

void Group::commit(const Run& run, bool awaited) {
  const std::scoped_lock lock(mutex_);
  Collector& collector = *run.collector;
  if (awaited) collector.awaited_runs.push_back(run);
  if (--collector.busy_runs > 0) return;
  if (&collector == open_) {
    has_rows_.notify_one();
  } else {
    publish(collector);
  }
}

void Group::flush() {
  const std::scoped_lock lock(mutex_);
  close();
}

void Group::flush_if_awaited() {
  const std::scoped_lock lock(mutex_);
  if (open_ != nullptr && !open_->awaited_runs.empty()) close();
}

void Group::serve(Collector& collector) {
  const Clock::time_point start = Clock::now();
  collector.replies.zero_rows(collector.rows);
  channel_.server(collector);
  collector.check_replies();
  const std::scoped_lock lock(mutex_);
  count(collector);
  counters_.busy += Clock::now() - start;
}

void Group::stream(const std::stop_token& stop) {
  const auto has_batch = [this] {
    if (for_streams_.empty()) close();
    return !for_streams_.empty();
  };
  try {
    std::unique_lock lock(mutex_);
    while (has_rows_.wait(lock, stop, has_batch) && !exchange_.stopped()) {
      Collector& collector = *for_streams_.front();
      for_streams_.pop_front();
      lock.unlock();
      lend(collector);
      channel_.server(collector);
      reply(collector);
      lock.lock();
    }
  } catch (...) {
    exchange_.stop(std::current_exception());
  }
}

void Group::lend(Collector& collector) {
  collector.replies.zero_rows(collector.rows);
  const std::scoped_lock lock(mutex_);
  collector.holder = std::this_thread::get_id();
  collector.lent_at = Clock::now();
  count(collector);
}

void Group::reply(Collector& collector) {
  std::unique_lock lock(mutex_);
  require(collector.holder != std::thread::id(), "this batch of channel '{}' already has its reply",
          channel_.name);
  lock.unlock();
  collector.check_replies();
  collector.shed_shared_tensors(device_.allocator);
  lock.lock();
  counters_.busy += Clock::now() - collector.lent_at;
  collector.holder = {};
  collector.published = false;
  collector.busy_runs = static_cast<int>(collector.awaited_runs.size());
  for (const Run& run : collector.awaited_runs) exchange_.send_reply(run);
  if (collector.busy_runs == 0) recycle(collector);
}

void Group::release(const Run& run) {
  const std::scoped_lock lock(mutex_);
  if (--run.collector->busy_runs == 0) recycle(*run.collector);
}

void Group::add_to(ChannelCounters& total) {
  const std::scoped_lock lock(mutex_);
  total.batches += counters_.batches;
  total.rows += counters_.rows;
  total.busy += counters_.busy;
  total.filling += open_ != nullptr ? open_->rows : 0;
  total.starved = total.starved || starved_;
  for (const Collector& collector : collectors_) {
    if (!collector.published) continue;
    ++(collector.holder == std::thread::id() ? total.ready : total.held);
    total.held_by_caller += collector.holder == std::this_thread::get_id() ? 1 : 0;
  }
}

void Group::count(const Collector& collector) {
  ++counters_.batches;
  counters_.rows += collector.rows;
}

void Group::close() {
  Collector* const closed = std::exchange(open_, nullptr);
  if (closed != nullptr && closed->busy_runs == 0) publish(*closed);
}

void Group::publish(Collector& collector) {
  collector.published = true;
  if (streams() == 0) return exchange_.publish(collector);
  for_streams_.push_back(&collector);
  has_rows_.notify_one();
}

void Group::recycle(Collector& collector) {
  collector.rows = 0;
  collector.awaited_runs.clear();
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
