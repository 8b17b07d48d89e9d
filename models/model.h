#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "models/graph.h"
#include "models/model_file.h"

namespace elf {

class ThreadPool;

struct SegmentReport {
  bool compiled = false;
  int steps = 0;  // What its operations were fused into.
  std::vector<std::string> operations;
  std::vector<std::string> reasons;  // Why each is left to LibTorch.
};

// A network, compiled as far as possible, that takes any batch size. It is immutable and
// thread-safe: new weights make a new Model.
class Model {
 public:
  explicit Model(ModelFile file);
  ~Model();
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  static std::shared_ptr<Model> load(const std::filesystem::path& path);

  // The same network with all its weights replaced, but for those named "constant/...". Names that
  // it does not use are ignored.
  std::shared_ptr<Model> with_weights(const Weights& weights) const;

  // Every input has the batch as its first axis. Without a pool, one thread does the work.
  std::vector<Tensor> run(std::span<const Tensor> inputs, ThreadPool* pool = nullptr) const;

  const ModelFile& file() const { return file_; }
  const Graph& graph() const { return graph_; }
  std::vector<SegmentReport> report() const;

 private:
  struct Program;

  ModelFile file_;
  Graph graph_;
  std::unique_ptr<Program> program_;
};

}  // namespace elf
