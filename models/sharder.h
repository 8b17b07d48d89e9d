#pragma once

#include <functional>
#include <vector>

#include "models/value.h"

namespace elf {

class ThreadPool;

// Runs a program that takes only some batch sizes on a batch of any size. The program's rows must
// not influence each other. It is immutable and thread-safe.
class Sharder {
 public:
  using Program = std::function<void(std::span<const Rows> inputs, std::span<const Rows> outputs,
                                     std::int64_t rows)>;

  // Every output must have a batch axis. A thread is worth waking for `grain` rows.
  Sharder(std::vector<Value> inputs, std::vector<Value> outputs, std::vector<std::int64_t> sizes,
          Program program, std::int64_t grain = 1);

  // A shard of one of the sizes is a view of the caller's memory, and a shorter one is padded with
  // zeros. All shards run even if some fail, and the error is that of the first.
  void run(std::span<const Rows> inputs, std::span<const Rows> outputs, std::int64_t rows,
           ThreadPool* pool) const;

  const std::vector<std::int64_t>& sizes() const { return sizes_; }

 private:
  std::int64_t size_for(std::int64_t rows) const;
  void run_shard(std::span<const Rows> inputs, std::span<const Rows> outputs, std::int64_t first,
                 std::int64_t rows) const;
  void run_padded(std::span<const Rows> views, std::int64_t rows) const;

  std::vector<Value> values_;        // The inputs, and then the outputs.
  std::vector<std::int64_t> steps_;  // For each, the elements between two rows; 0 without a batch.
  std::size_t inputs_;
  std::vector<std::int64_t> sizes_;
  Program program_;
  std::int64_t grain_;
};

}  // namespace elf
