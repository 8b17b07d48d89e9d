#pragma once

#include <memory>
#include <span>

#include "models/graph.h"
#include "models/model_file.h"

namespace elf {

// Runs the operations that are not compiled, through LibTorch. Thread-safe.
class Interpreter {
 public:
  // A row-major tensor is also the caller's own. Any other may be a view of a weight or an input.
  enum class Order : std::uint8_t { kRowMajor, kAny };

  // The values of one call. Each result is checked against the graph.
  class Frame {
   public:
    virtual ~Frame() = default;
    virtual void set(int value, const Tensor& tensor) = 0;
    virtual Tensor get(int value, Order order) = 0;
    virtual void run(std::span<const int> operations) = 0;
  };

  virtual ~Interpreter() = default;
  virtual std::unique_ptr<Frame> start(std::int64_t batch, int threads) const = 0;

  // `operations` are in the order in which they will run. A value is freed after its last reader
  // among them, unless it is `kept`. Throws if one is not a pure tensor operator. The graph must
  // outlive the result. LibTorch is slow to load, so it is loaded here and not before.
  static std::unique_ptr<Interpreter> create(const Graph& graph, const Weights& weights,
                                             std::span<const int> operations,
                                             const std::vector<int>& kept);
};

}  // namespace elf

// The entry point of libelf_torch.
extern "C" elf::Interpreter* elf_new_interpreter(const elf::Graph& graph,
                                                 const elf::Weights& weights,
                                                 std::span<const int> operations,
                                                 std::span<const int> kept);
