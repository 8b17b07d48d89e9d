#pragma once

#include <memory>

#include "models/compiler/dump.h"
#include "models/interpreter.h"
#include "models/sharder.h"

namespace elf {

// A graph with its weights, through all the compiler's passes. Compiled segments run in shards, and
// LibTorch always gets the whole batch, since there the rows may influence each other.
class Program {
 public:
  struct Part {
    Segment segment;
    std::unique_ptr<Plan> plan{};  // Both are null if it is left to LibTorch.
    std::unique_ptr<Sharder> sharder{};
    double compile_seconds = 0;
  };

  Program(Graph graph, Weights weights, const CompileSettings& settings, Refusals refusals,
          const Dump& dump);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() = default;

  // The inputs have been checked. Each part's time is added to `seconds`, unless that is empty.
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::int64_t rows, ThreadPool* pool,
                          std::span<double> seconds = {}) const;
  // The outputs of a compiled part, given its inputs.
  std::vector<Tensor> run_part(const Part& part, std::span<const Tensor> inputs, std::int64_t rows,
                               ThreadPool* pool) const;

  // If one plan does all the work: its sharder, which takes the graph's inputs and outputs.
  const Sharder* whole() const { return whole_; }
  const std::vector<Part>& parts() const { return parts_; }
  // With the constants folded.
  const Graph& graph() const { return graph_; }
  const Weights& weights() const { return weights_; }

 private:
  void compile(Part& part, const Lowered& lowered, const CompileSettings& settings,
               const Dump& dump) const;
  bool take_over_the_ends(Segment& segment) const;
  void prepare_fallback();

  Graph graph_;
  Weights weights_;
  std::vector<Part> parts_;
  std::unique_ptr<Interpreter> interpreter_;  // Null if everything is compiled.
  const Sharder* whole_ = nullptr;
};

}  // namespace elf
