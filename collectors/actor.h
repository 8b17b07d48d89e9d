#pragma once

#include "elf_core/table.h"

namespace elf {

// Runs a game until it needs a model. One worker thread makes all the calls on an actor.
class Actor {
 public:
  static constexpr int kDone = -1;
  static constexpr int kYield =
      -2;  // Has more to do, but lets other actors, or a stop, come first.

  virtual ~Actor() = default;

  // Returns the index of the channel on which it wants a row, kYield or kDone.
  virtual int advance() = 0;
  // Fills its row of the input batch.
  virtual void write(Row inputs) = 0;
  // Takes the same row of the reply batch. Not called on a channel without replies.
  virtual void read(Row replies) = 0;
};

}  // namespace elf
