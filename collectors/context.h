#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "collectors/actor.h"
#include "collectors/counters.h"
#include "elf_core/process_bound.h"

namespace elf {

// Runs actors on worker threads, from construction until they are done, it is stopped or it is
// destroyed. An error in an actor or a server stops it, and is rethrown by `next` and `wait`.
// Every method is thread-safe, and throws in a forked child.
//
// A batch leaves when it is full, when its time-out passes, or when a consumer is waiting and no
// actor can add to it. So no choice of sizes can hang.
class Context {
 public:
  static constexpr Seconds kForever = std::chrono::years(100);

  // Actor i runs on worker i % threads, and the actors take turns at the devices. Zero threads
  // means one for each available CPU.
  Context(std::vector<Channel> channels, std::vector<std::unique_ptr<Actor>> actors,
          int threads = 0, std::vector<Device> devices = {Device{}});
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // The next batch of any channel that has no server. Null if the time runs out, if the context is
  // stopped, or if the actors are done and every batch has been handed out. Without a time limit,
  // it throws where only a reply from the calling thread could bring another batch. While it
  // waits, it calls `poll`, which may throw, twenty times a second.
  Batch* next(Seconds timeout = kForever, const std::function<void()>& poll = {});
  // Gives a batch back, with its replies if its channel has any. If an actor finds fault with
  // them, this throws and the caller still has the batch. A tensor of which the caller keeps a
  // copy is not used again.
  void reply(Batch& batch);

  // Returns whether every worker has ended.
  bool wait(Seconds timeout = kForever);
  // Returns whether every worker has ended within `patience`.
  bool stop(Seconds patience = {});
  // Frees the actors, once the workers have ended. No batch can be given back after that.
  void discard_actors();
  // Whether the actors are done and every batch has been handed out.
  bool done() const;

  const std::vector<Channel>& channels() const;
  Counters counters() const;
  // Such as "game 3", for messages about a batch that the caller holds.
  static std::string name_of_first_row(const Batch& batch);

 private:
  struct State;
  ProcessBound<State> state_;
};

}  // namespace elf
