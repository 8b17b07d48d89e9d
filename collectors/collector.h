#pragma once

#include <thread>
#include <vector>

#include "collectors/actor.h"
#include "collectors/event_loop.h"

namespace elf {

struct Collector;

// An actor, and how far its request has come.
struct Task {
  Actor* actor;
  Request request{Request::kYield};
  int written = 0;
  int unanswered = 0;
};

// The rows of one request in one batch.
struct Piece {
  Task* task;
  int offset;
  int count;
  bool awaited;
};

// Consecutive rows of one batch, claimed by one worker.
struct Run {
  Collector* collector;
  int worker;
  int first;
  int count;
};

// A batch, and who is in it.
struct Collector : Batch {
  Collector(const Channel& spec, int channel_index, const Device& where, int device_index);

  // Calls visit(piece, slice) for each piece among `count` rows from `first`.
  template <class Visit>
  void for_each_piece(int first, int count, const Visit& visit) const {
    for (int row = first; row < first + count; row += pieces[row].count) {
      visit(pieces[row], Slice{*this, row, pieces[row].offset, pieces[row].count});
    }
  }

  void check_replies() const;
  // Leaves each tensor that someone else still refers to with them, and takes other memory.
  void shed_shared_tensors(const Allocator& allocator);

  std::vector<Piece> pieces;  // By first row.
  std::vector<Run> awaited_runs;
  int busy_runs = 0;       // Runs still being written or, after the reply, still being read.
  bool published = false;  // From when it is ready for a consumer until the reply.
  std::thread::id holder;  // From Context::next until the reply.
  Clock::time_point lent_at;

 private:
  // What was shed last time, by key. It has usually been let go of by the next.
  std::vector<Tensor> spare_inputs_;
  std::vector<Tensor> spare_replies_;
};

}  // namespace elf
