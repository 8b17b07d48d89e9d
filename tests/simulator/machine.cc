// Two small simulated GPUs. Fresh memory is full of NaN, and a stream does its work only when it is
// waited for, so that a missing wait gives a wrong result.

#include <atomic>
#include <cstring>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "elf_core/error.h"
#include "tests/simulator/threads.h"

namespace elf::gpu {
namespace {

using Stream = std::vector<std::function<void()>>;

constexpr int kGpus = 2;
constexpr std::size_t kLargestAllocation = 256 << 20;

struct Counts {
  std::atomic<int> graphs;
  std::atomic<int> replays;
  std::atomic<int> towers;
} counts[kGpus];

class Simulated final : public Gpu {
 public:
  explicit Simulated(int index) : index_(index) {
    require(index < kGpus, "this machine has {} GPU(s)", kGpus);
  }

  Size size() const override { return {3, 100 << 10}; }

  Memory allocate(std::size_t bytes) const override {
    require(bytes <= kLargestAllocation, "cuda:{} is out of memory", index_);
    Memory memory = allocate_aligned(bytes);
    std::memset(memory.get(), 0xff, bytes);
    return memory;
  }
  Memory allocate_pinned(std::size_t bytes) const override { return allocate(bytes); }
  Handle make_stream() const override { return std::make_shared<Stream>(); }

  Handle make_graph(std::span<const Call> calls) const override {
    ++counts[index_].graphs;
    return std::make_shared<std::vector<Call>>(calls.begin(), calls.end());
  }

  void copy(void* stream, const Transfer& t) const override {
    add(stream, [t] {
      for (std::size_t n = 0; n < t.count; ++n) {
        std::memcpy(static_cast<char*>(t.to) + n * t.to_stride,
                    static_cast<const char*>(t.from) + n * t.from_stride, t.bytes);
      }
    });
  }

  void launch(void* stream, const Call& call) const override {
    const Launch launch = Launch::of(call, size());
    require(launch.blocks > 0 && launch.shared_bytes <= size().shared_bytes, "an invalid launch");
    counts[index_].towers += std::holds_alternative<Tower>(call) ? 1 : 0;
    add(stream, [launch, call] {
      static std::mutex mutex;
      const std::scoped_lock lock(mutex);
      simulate(launch, call);
    });
  }

  void replay(void* stream, void* graph) const override {
    ++counts[index_].replays;
    for (const Call& call : *static_cast<const std::vector<Call>*>(graph)) launch(stream, call);
  }

  void wait(void* stream) const override {
    for (const auto& work : std::exchange(*static_cast<Stream*>(stream), {})) work();
  }

 private:
  // Tensors on the CPU have no stream, and torch expects their results at once.
  static void add(void* stream, std::function<void()> work) {
    stream != nullptr ? static_cast<Stream*>(stream)->push_back(std::move(work)) : work();
  }

  int index_;
};

}  // namespace
}  // namespace elf::gpu

elf::gpu::Gpu* elf_new_gpu(int index) { return new elf::gpu::Simulated(index); }

extern "C" int graphs_made(int gpu) { return elf::gpu::counts[gpu].graphs; }
extern "C" int graphs_replayed(int gpu) { return elf::gpu::counts[gpu].replays; }
extern "C" int towers_run(int gpu) { return elf::gpu::counts[gpu].towers; }
