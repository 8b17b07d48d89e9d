#pragma once

#include <memory>

#include "models/compiler/dump.h"
#include "models/gpu/gpu_plan.h"
#include "models/interpreter.h"
#include "models/placement.h"
#include "models/sharder.h"

namespace elf {

// A graph with its weights, through all the compiler's passes. Compiled segments run in shards, and
// LibTorch always gets the whole batch, since there the rows may influence each other.
class Program {
 public:
  // In place of an index among the devices: the CPU, which every program can run on.
  static constexpr int kHost = -1;

  struct Part {
    const Sharder& on(int device) const {
      return device != kHost && copies[device] ? *copies[device] : *sharder;
    }

    Segment segment;
    std::unique_ptr<Plan> plan{};  // Both are null if it is left to LibTorch.
    std::unique_ptr<Sharder> sharder{};
    std::vector<std::unique_ptr<Sharder>> copies{};  // By device, and null for a CPU.
    double compile_seconds = 0;
  };

  Program(Graph graph, Weights weights, const CompileSettings& settings, Refusals refusals,
          const Dump& dump);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() = default;

  // Copies the compiled segments to the GPUs. What is left to LibTorch stays on the CPU.
  void place(const Placement& placement, const CompileSettings& settings,
             const std::shared_ptr<gpu::LanePool>& lanes);

  // The inputs have been checked. Each part's time is added to `seconds`, unless that is empty.
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::int64_t rows, ThreadPool* pool,
                          int device = kHost, std::span<double> seconds = {}) const;
  // The outputs of a compiled part, given its inputs.
  std::vector<Tensor> run_part(const Part& part, std::span<const Tensor> inputs, std::int64_t rows,
                               ThreadPool* pool, int device = kHost) const;

  // The part that does all the work, if any. It takes the graph's inputs and outputs.
  const Part* whole() const { return whole_; }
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
  const Part* whole_ = nullptr;
};

}  // namespace elf
