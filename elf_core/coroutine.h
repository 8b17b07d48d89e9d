#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace elf {

// A function with a stack of its own, which takes turns with its caller. The function must not
// throw, and must have returned by the time this is destroyed.
class Coroutine {
 public:
  // Boost.Context, on a stack that ends in a guard page. It may be resumed on any thread.
  static std::unique_ptr<Coroutine> on_fiber(std::function<void()> body, std::size_t stack_bytes);
  static std::unique_ptr<Coroutine> on_thread(std::function<void()> body);

  virtual ~Coroutine() = default;
  // Runs the function, from its start the first time, until it suspends or returns.
  virtual void resume() = 0;
  // For the function to call.
  virtual void suspend() = 0;
};

}  // namespace elf
