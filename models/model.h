#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "models/graph.h"
#include "models/model_file.h"
#include "models/placement.h"
#include "models/report.h"

namespace elf {

class ThreadPool;
namespace gpu {
class LanePool;
}

struct LoadOptions {
  bool strict = false;  // Throw rather than leave anything to LibTorch.
  bool check = true;    // Leave to LibTorch each segment that disagrees with the uncompiled graph.
  std::filesystem::path dump{};  // A new or empty folder for the compiler's stages.
  Placement placement{};
};

// A network, compiled as far as possible, that takes any batch size. It is immutable and
// thread-safe: new weights make a new Model.
class Model {
 public:
  explicit Model(ModelFile file, const LoadOptions& options = {});
  static std::shared_ptr<Model> load(const std::filesystem::path& path,
                                     const LoadOptions& options = {});

  // Atomic. Replaces an earlier model, but throws if `path` holds anything else.
  void save(const std::filesystem::path& path) const;

  // The same network with all its weights replaced, but for those named "constant/...". Names that
  // it does not use are ignored. A block-sparse layer may have another layout of the same grid.
  std::shared_ptr<Model> with_weights(const Weights& weights) const;

  // On the first device. Without a pool, one thread does the work.
  std::vector<Tensor> run(std::span<const Tensor> inputs, ThreadPool* pool = nullptr) const;
  // The same on the caller's memory, which must have the graph's shapes. Inputs are converted from
  // any dtype, and the wanted outputs must be batched. If it `runs_in_place`, this allocates
  // nothing on a CPU once a thread has made one such call, and a GPU's rows may lie in its own
  // memory. `device` wraps around the model's own.
  void run(std::span<const Rows> inputs, std::span<const Rows> outputs, std::int64_t rows,
           ThreadPool* pool = nullptr, int device = 0) const;
  bool runs_in_place() const;

  const Placement& placement() const { return placement_; }
  const ModelFile& file() const { return file_; }
  const Graph& graph() const { return *graph_; }
  // With `rows`, it also times a batch of that size.
  Report report(std::int64_t rows = 0) const;

 private:
  void check(const Weights& references);
  void build(const LoadOptions& options);

  ModelFile file_;
  Placement placement_;
  std::shared_ptr<gpu::LanePool> lanes_;
  std::shared_ptr<const Graph> graph_;
  std::map<int, std::string> disagreements_;  // By operation.
  std::shared_ptr<const Program> program_;
  std::string check_ = "skipped";
  double compile_seconds_ = 0;
};

}  // namespace elf
