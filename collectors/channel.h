#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "elf_core/table.h"

namespace elf {

// The shared memory of one collector. Only the first `rows` rows count. Replies start zeroed.
struct Batch {
  Table inputs;
  Table replies;
  int channel = 0;
  int device = 0;
  int rows = 0;
};

// A named stream of rows from actors to a model.
struct Channel {
  std::string name;
  int batch_size = 1;
  std::vector<TensorSpec> inputs{};
  std::vector<TensorSpec> replies{};  // With none, an actor goes on as soon as it has written.

  // A batch leaves at the latest this long after its first row. Zero means no limit.
  std::chrono::microseconds timeout{0};
  // Batches for each device. Zero means enough for all the actors, within reason.
  int collectors = 0;

  // If set, each worker fills a batch of its own and calls this on it while it is in cache, so it
  // must be thread-safe. Otherwise workers share batches, which leave through Context::next.
  std::function<void(Batch&)> server{};
};

struct Device {
  std::string name = "cpu";
  Allocator allocator = allocate_aligned;
};

}  // namespace elf
