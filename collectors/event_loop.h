#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace elf {

using Clock = std::chrono::steady_clock;

// A thread that sleeps until a timer or a signal is due. Callbacks run on it, must not throw, and
// are dropped if the loop is destroyed first.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  void call_at(Clock::time_point time, std::function<void()> callback);

  // Calls back on the first SIGINT or SIGTERM. A second one ends the process as usual.
  void on_interrupt(std::function<void(int signal)> callback);

 private:
  struct Asio;
  std::unique_ptr<Asio> asio_;
};

}  // namespace elf
