#pragma once

#include <memory>
#include <span>

#include "kernels/gpu_calls.h"

namespace elf::gpu {

// One GPU. It is thread-safe, and leaves the calling thread's current device as it was. Its
// errors name it.
class Gpu {
 public:
  using Memory = std::shared_ptr<std::byte>;
  using Handle = std::shared_ptr<void>;

  // `count` stretches of so many bytes, between any two kinds of memory.
  struct Transfer {
    void* to;
    const void* from;
    std::size_t bytes;
    std::size_t count = 1;
    std::size_t to_stride = 0;
    std::size_t from_stride = 0;
  };

  struct Size {
    int processors;
    int shared_bytes;  // The most for one block of threads.
  };

  // Throws if there is no such GPU. CUDA is loaded here and not before, and the result lasts as
  // long as the process.
  static const Gpu& open(int index);

  virtual ~Gpu() = default;
  virtual Size size() const = 0;
  virtual Memory allocate(std::size_t bytes) const = 0;
  virtual Memory allocate_pinned(std::size_t bytes) const = 0;
  virtual Handle make_stream() const = 0;
  // The calls, one after another.
  virtual Handle make_graph(std::span<const Call> calls) const = 0;

  // These only add to a stream, which is a cudaStream_t.
  virtual void copy(void* stream, const Transfer& transfer) const = 0;
  virtual void launch(void* stream, const Call& call) const = 0;
  virtual void replay(void* stream, void* graph) const = 0;

  virtual void wait(void* stream) const = 0;
};

}  // namespace elf::gpu

// The entry point of libelf_cuda.
extern "C" elf::gpu::Gpu* elf_new_gpu(int index);
