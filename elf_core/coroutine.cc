#include "elf_core/coroutine.h"

#include <sys/mman.h>

#include <atomic>
#include <boost/context/fiber.hpp>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "elf_core/error.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace elf {
namespace {

namespace context = boost::context;

// Boost's own guarded stack goes without its guard, silently, when the system refuses one.
class GuardedStack {
 public:
  explicit GuardedStack(std::size_t bytes)
      : bytes_(kGuardBytes + bytes + kStagger),
        memory_(static_cast<char*>(
            mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0))) {
    if (memory_ != MAP_FAILED &&
        mprotect(memory_ + kGuardBytes, bytes_ - kGuardBytes, PROT_READ | PROT_WRITE) == 0) {
      return;
    }
    if (memory_ != MAP_FAILED) munmap(memory_, bytes_);
    fail("there is no room for another fiber's stack; run fewer games, or raise vm.max_map_count");
  }
  ~GuardedStack() { munmap(memory_, bytes_); }
  GuardedStack(const GuardedStack&) = delete;
  GuardedStack& operator=(const GuardedStack&) = delete;

  // The stacks' tops are staggered, or they would all compete for the same sets of the cache.
  context::stack_context lend() const {
    static std::atomic<std::size_t> count = 0;
    const std::size_t gap = count++ * 768 % kStagger;
    return {bytes_ - kGuardBytes - gap, memory_ + bytes_ - gap};
  }

 private:
  static constexpr std::size_t kGuardBytes = 1 << 16;
  static constexpr std::size_t kStagger = 4096;

  std::size_t bytes_;
  char* memory_;
};

// Tells the sanitizers, in a build that has them, which stack is in use.
class StackNotes {
 public:
  explicit StackNotes([[maybe_unused]] context::stack_context stack) {
#ifdef __SANITIZE_ADDRESS__
    other_bottom_ = static_cast<char*>(stack.sp) - stack.size;
    other_size_ = stack.size;
    __asan_unpoison_memory_region(other_bottom_, other_size_);
#endif
  }

  template <class Jump>
  void around(const Jump& jump) {
    leave();
    jump();
    arrive();
  }

#ifdef __SANITIZE_ADDRESS__
  void leave() { __sanitizer_start_switch_fiber(nullptr, other_bottom_, other_size_); }
  void arrive() { __sanitizer_finish_switch_fiber(nullptr, &other_bottom_, &other_size_); }

 private:
  const void* other_bottom_;
  std::size_t other_size_;
#elif defined(__SANITIZE_THREAD__)
  void leave() { __tsan_switch_to_fiber(std::exchange(other_, __tsan_get_current_fiber()), 0); }
  void arrive() {}

 private:
  std::unique_ptr<void, void (*)(void*)> own_{__tsan_create_fiber(0), __tsan_destroy_fiber};
  void* other_ = own_.get();
#else
  void leave() {}
  void arrive() {}
#endif
};

class Fiber final : public Coroutine {
 public:
  Fiber(std::function<void()> body, std::size_t stack_bytes)
      : stack_(stack_bytes), lent_{stack_.lend()}, notes_(lent_.stack) {
    other_ = context::fiber(std::allocator_arg, lent_,
                            [this, body = std::move(body)](context::fiber&& caller) {
                              notes_.arrive();
                              other_ = std::move(caller);
                              body();
                              notes_.leave();
                              return std::move(other_);
                            });
  }

  void resume() override { suspend(); }
  void suspend() override {
    notes_.around([this] {
      context::fiber other = std::move(other_).resume();
      other_ = std::move(other);
    });
  }

 private:
  struct LentStack {
    context::stack_context stack;
    context::stack_context allocate() const { return stack; }
    void deallocate(context::stack_context& /*stack*/) const {}
  };

  GuardedStack stack_;
  LentStack lent_;
  [[no_unique_address]] StackNotes notes_;
  context::fiber other_;  // Whichever side is not running.
};

class Thread final : public Coroutine {
 public:
  explicit Thread(std::function<void()> body)
      : thread_([this, body = std::move(body)] {
          await_turn(true);
          body();
          pass_turn(false);
        }) {}

  void resume() override {
    pass_turn(true);
    await_turn(false);
  }
  void suspend() override {
    pass_turn(false);
    await_turn(true);
  }

 private:
  void pass_turn(bool inside) {
    const std::scoped_lock lock(mutex_);
    inside_ = inside;
    changed_.notify_one();
  }
  void await_turn(bool inside) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return inside_ == inside; });
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool inside_ = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Coroutine> Coroutine::on_fiber(std::function<void()> body,
                                               std::size_t stack_bytes) {
  return std::make_unique<Fiber>(std::move(body), stack_bytes);
}

std::unique_ptr<Coroutine> Coroutine::on_thread(std::function<void()> body) {
  return std::make_unique<Thread>(std::move(body));
}

}  // namespace elf
