#pragma once

#include <memory>
#include <span>

#include "models/graph.h"
#include "models/model_file.h"

namespace elf {

// Runs the operations that are not compiled, through LibTorch. Thread-safe.
class Interpreter {
 public:
  // The values of one call.
  class Frame {
   public:
    virtual ~Frame() = default;
    virtual void set(int value, const Tensor& tensor) = 0;
    virtual Tensor get(int value) = 0;
    virtual void run(std::span<const int> operations) = 0;
  };

  virtual ~Interpreter() = default;
  virtual std::unique_ptr<Frame> start(std::int64_t batch, int threads) const = 0;

  // Throws if one of `operations` is not a pure tensor operator. The graph must outlive the result.
  // LibTorch is slow to load, so it is loaded here and not before.
  static std::unique_ptr<Interpreter> create(const Graph& graph, const Weights& weights,
                                             std::span<const int> operations);
};

}  // namespace elf

// The entry point of libelf_torch.
extern "C" elf::Interpreter* elf_new_interpreter(const elf::Graph& graph,
                                                 const elf::Weights& weights,
                                                 std::span<const int> operations);
