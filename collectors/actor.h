#pragma once

#include "collectors/channel.h"

namespace elf {

// What an actor wants next: rows of one channel, which may be spread over several batches.
struct Request {
  static constexpr int kDone = -1;
  static constexpr int kYield = -2;  // Has more to do, but lets others, or a stop, come first.

  int channel;  // An index, kDone or kYield.
  int rows = 1;
  bool hold = false;  // Waits until the batches are given back, even if they have no replies.
};

// Consecutive rows of a request, and where they lie in a batch.
struct Slice {
  const Batch& batch;
  int first;   // In the batch.
  int offset;  // In the request.
  int count;
};

// Runs games until they need a model. One worker thread makes all the calls on an actor, but for
// the const ones, which the consumer makes while the actor waits for its reply.
class Actor {
 public:
  virtual ~Actor() = default;

  // How many games it runs.
  virtual int games() const { return 1; }

  // Called again once all its rows are written and, where it waits for them, answered.
  virtual Request advance() = 0;
  virtual void write(const Slice& slice) = 0;
  virtual std::string name_of_row(int /*offset*/) const { return "an actor"; }
  // Throws if the replies are unfit.
  virtual void check(const Slice& /*slice*/) const {}
  // Not called on a channel without replies.
  virtual void read(const Slice& slice) = 0;
};

}  // namespace elf
