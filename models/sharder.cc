#include "models/sharder.h"

#include <algorithm>
#include <mutex>

#include "elf_core/error.h"
#include "elf_core/thread_pool.h"

namespace elf {

using std::int64_t;

Sharder::Sharder(std::vector<Value> inputs, std::vector<Value> outputs, std::vector<int64_t> sizes,
                 Program program, int64_t grain)
    : values_(std::move(inputs)),
      inputs_(values_.size()),
      sizes_(std::move(sizes)),
      program_(std::move(program)),
      grain_(grain) {
  std::ranges::sort(sizes_);
  require(!sizes_.empty() && sizes_[0] >= 1, "a program needs batch sizes of at least 1");
  for (Value& output : outputs) {
    require(output.batch_axis() >= 0,
            "output '{}' has no batch axis, so every shard would write it", output.name);
    values_.push_back(std::move(output));
  }
  for (const Value& value : values_) {
    require(value.is_known(), "the shape of '{}' is not fully known", value.name);
    steps_.push_back(
        value.batch_axis() < 0 ? 0 : value.row_size() / std::max<int64_t>(value.pieces(), 1));
  }
}

int64_t Sharder::size_for(int64_t rows) const { return *std::ranges::lower_bound(sizes_, rows); }

void Sharder::run(std::span<const Rows> inputs, std::span<const Rows> outputs, int64_t rows,
                  ThreadPool* pool) const {
  require(inputs.size() == inputs_ && inputs.size() + outputs.size() == values_.size(),
          "the program takes {} input(s) and {} output(s), not {} and {}", inputs_,
          values_.size() - inputs_, inputs.size(), outputs.size());
  if (rows == 0) return;
  const auto over = [](int64_t total, int64_t part) { return (total + part - 1) / part; };
  // Nearly equal shards, and as many for each thread.
  const int64_t threads =
      pool == nullptr ? 1 : std::clamp<int64_t>(rows / grain_, 1, pool->threads());
  const int64_t size = size_for(over(rows, over(over(rows, sizes_.back()), threads) * threads));

  std::mutex mutex;
  std::exception_ptr error;
  int64_t failed = rows;
  const auto task = [&](int64_t shard) {
    try {
      run_shard(inputs, outputs, shard * size, std::min(size, rows - shard * size));
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (shard < failed) std::tie(failed, error) = std::pair(shard, std::current_exception());
    }
  };
  if (threads > 1) {
    pool->for_each(over(rows, size), std::cref(task));
  } else {
    for (int64_t shard = 0; shard * size < rows; ++shard) task(shard);
  }
  if (error) std::rethrow_exception(error);
}

void Sharder::run_shard(std::span<const Rows> inputs, std::span<const Rows> outputs, int64_t first,
                        int64_t rows) const {
  const bool fits = size_for(rows) == rows;
  if (fits && first == 0) return program_(inputs, outputs, rows);
  thread_local std::vector<Rows> views;
  views.assign(inputs.begin(), inputs.end());
  views.insert(views.end(), outputs.begin(), outputs.end());
  for (std::size_t index = 0; index < views.size(); ++index) {
    Rows& view = views[index];
    if (view.data == nullptr) continue;
    view.data = static_cast<std::byte*>(view.data) + first * steps_[index] * dtype_size(view.dtype);
  }
  if (!fits) return run_padded(views, rows);
  program_(std::span(views).first(inputs_), std::span(views).subspan(inputs_), rows);
}

void Sharder::run_padded(std::span<const Rows> views, int64_t rows) const {
  const int64_t size = size_for(rows);
  thread_local std::vector<Rows> padded;
  thread_local std::vector<std::vector<std::byte>> memory;
  padded.assign(views.begin(), views.end());
  memory.resize(std::max(memory.size(), views.size()));
  const auto is_padded = [&](std::size_t index) {
    return steps_[index] > 0 && views[index].data != nullptr;
  };
  for (std::size_t index = 0; index < views.size(); ++index) {
    if (!is_padded(index)) continue;
    memory[index].assign(size * values_[index].row_size() * dtype_size(views[index].dtype), {});
    padded[index].data = memory[index].data();
    padded[index].capacity = size;
    if (index < inputs_) copy_rows(values_[index], views[index], padded[index], rows);
  }
  program_(std::span(padded).first(inputs_), std::span(padded).subspan(inputs_), size);
  for (std::size_t index = inputs_; index < views.size(); ++index) {
    if (is_padded(index)) copy_rows(values_[index], padded[index], views[index], rows);
  }
}

}  // namespace elf
