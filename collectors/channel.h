#pragma once

#include <functional>
#include <string>
#include <vector>

#include "collectors/counters.h"
#include "elf_core/table.h"

namespace elf {

// The shared memory of one collector. Only the first `rows` rows count. Replies start zeroed.
struct Batch {
  // Where a row lies among the inputs at one time of its history, oldest first.
  std::int64_t input_row(int time, int row) const { return time * replies.rows() + row; }

  Table inputs;  // [history][batch size]
  Table replies;
  int channel = 0;
  int device = 0;
  int rows = 0;
};

// Answers a batch. It must be thread-safe.
using Server = std::function<void(Batch&)>;

// A named stream of rows from actors to a model.
struct Channel {
  static constexpr int kMaxBatchSize = 1 << 20;
  static constexpr int kMaxHistory = 1 << 16;

  std::string name;
  int batch_size = 1;
  std::vector<TensorSpec> inputs{};
  std::vector<TensorSpec> replies{};  // With none, an actor goes on as soon as it has written.
  int history = 1;                    // The inputs of a row hold this many times.

  // A batch leaves at the latest this long after its first row. Zero means no limit.
  Seconds timeout{};
  // Batches for each device. Zero means the games over the total of the batch sizes, from 1 to 16.
  int collectors = 0;

  // With one, each worker fills a batch of its own and serves it while it is in cache, unless the
  // device has streams. Without, workers share batches, which leave through Context::next.
  Server server{};
};

struct Device {
  Allocator allocator = allocate_aligned;
  // With any, so many threads run each channel's server on batches that the workers share, and the
  // workers go on meanwhile.
  int streams = 0;
};

}  // namespace elf
