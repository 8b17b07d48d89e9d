#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "collectors/actor.h"
#include "collectors/channel.h"

namespace elf {

// Runs actors on worker threads, from construction until they are done, it is stopped or it is
// destroyed. An error in an actor or a server stops it, and is rethrown by `next` and `wait`.
// Every method is thread-safe.
//
// A batch leaves when it is full, when its time-out passes, or when a consumer is waiting and no
// actor can add to it. So no choice of sizes can hang.
class Context {
 public:
  using Duration = std::chrono::duration<double>;
  static constexpr Duration kForever = std::chrono::years(100);

  // Actor i runs on worker i % threads, and the actors take turns at the devices. Zero threads
  // means one for each available CPU.
  Context(std::vector<Channel> channels, std::vector<std::unique_ptr<Actor>> actors,
          int threads = 0, std::vector<Device> devices = {Device{}});
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // The next batch of any channel that has no server. Null if the time runs out, if the context is
  // stopped, or if the actors are done and every batch has been handed out.
  Batch* next(Duration timeout = kForever);
  // Gives a batch back, with its replies if its channel has any.
  void reply(Batch& batch);

  // Returns whether every worker has ended.
  bool wait(Duration timeout = kForever);
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace elf
