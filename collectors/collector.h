#pragma once

#include <vector>

#include "collectors/actor.h"
#include "collectors/channel.h"

namespace elf {

struct Collector;

// Consecutive rows of one batch, claimed by one worker.
struct Run {
  Collector* collector;
  int worker;
  int first;
  int count;
};

// A batch, and who is in it.
struct Collector : Batch {
  Collector(const Channel& spec, int channel_index, const Device& where, int device_index)
      : Batch{Table(spec.inputs, spec.batch_size, where.allocator),
              Table(spec.replies, spec.batch_size, where.allocator), channel_index, device_index},
        actors(spec.batch_size) {}

  std::vector<Actor*> actors;  // By row.
  std::vector<Run> runs;
  int busy_runs = 0;  // Runs still being written or, after the reply, still being read.
  bool lent = false;  // From Context::next until Context::reply.
};

}  // namespace elf
