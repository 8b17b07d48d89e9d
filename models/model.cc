#include "models/model.h"

#include <algorithm>
#include <set>
#include <utility>

#include "elf_core/error.h"
#include "elf_core/thread_pool.h"
#include "models/interpreter.h"
#include "models/partition.h"
#include "models/plan.h"

namespace elf {
namespace {

// Threads take shards of whole groups, several each so that a slow thread holds up no other.
void run_sharded(const Plan& plan, std::span<const Tensor> values, std::int64_t rows,
                 ThreadPool* pool) {
  if (pool == nullptr || pool->threads() == 1) {
    plan.run(values, 0, rows);
    return;
  }
  constexpr std::int64_t kShardsPerThread = 4;
  const std::int64_t per_thread = rows / (std::int64_t{pool->threads()} * plan.group());
  const std::int64_t shards =
      std::min(rows, pool->threads() * std::clamp<std::int64_t>(per_thread, 1, kShardsPerThread));
  pool->for_each(shards, [&](std::int64_t shard) {
    plan.run(values, rows * shard / shards, rows * (shard + 1) / shards);
  });
}

}  // namespace

struct Model::Program {
  struct Part {
    Segment segment;
    std::unique_ptr<Plan> plan;  // Null if it is left to LibTorch.
  };

  std::vector<Part> parts;
  std::unique_ptr<Interpreter> interpreter;  // Null if everything is compiled.
};

Model::Model(ModelFile file)
    : file_(std::move(file)),
      graph_(Graph::parse(file_.graph)),
      program_(std::make_unique<Program>()) {
  std::vector<int> interpreted;
  for (Segment& segment : partition(graph_, file_.weights)) {
    Program::Part& part = program_->parts.emplace_back();
    if (segment.compiled()) {
      part.plan = std::make_unique<Plan>(graph_, std::exchange(segment.steps, {}), segment.inputs,
                                         segment.outputs);
    } else {
      interpreted.insert(interpreted.end(), segment.operations.begin(), segment.operations.end());
    }
    part.segment = std::move(segment);
  }
  if (!interpreted.empty()) {
    program_->interpreter = Interpreter::create(graph_, file_.weights, interpreted);
  }
}

Model::~Model() = default;

std::shared_ptr<Model> Model::load(const std::filesystem::path& path) {
  ModelFile file = ModelFile::read(path);
  try {
    return std::make_shared<Model>(std::move(file));
  } catch (const Error& error) {
    fail("cannot load model {}: {}", path.string(), error.what());
  }
}

std::shared_ptr<Model> Model::with_weights(const Weights& weights) const {
  // Compaction changes their first axis.
  std::set<std::string> counts_blocks;
  for (const Graph::Operation& operation : graph_.operations) {
    if (!operation.arguments.contains("layout")) continue;
    for (const auto& [name, argument] : operation.arguments) {
      const auto* weight = std::get_if<Graph::WeightRef>(std::get_if<Graph::Item>(&argument));
      if (weight != nullptr && (name == "weight" || name == "gates"))
        counts_blocks.insert(weight->name);
    }
  }
  ModelFile file = file_;
  for (auto& [name, tensor] : file.weights) {
    if (name.starts_with("constant/")) continue;
    const auto found = weights.find(name);
    require(found != weights.end(), "the new weights lack '{}'", name);
    const Tensor& fresh = found->second;
    if (counts_blocks.contains(name) && !tensor.shape.empty() && !fresh.shape.empty()) {
      tensor.shape[0] = fresh.shape[0];
    }
    require(fresh.dtype == tensor.dtype && fresh.shape == tensor.shape,
            "weight '{}' must be {} {}, not {} {}", name, dtype_name(tensor.dtype),
            shape_text(tensor.shape), dtype_name(fresh.dtype), shape_text(fresh.shape));
    tensor = fresh;
  }
  return std::make_shared<Model>(std::move(file));
}

std::vector<Tensor> Model::run(std::span<const Tensor> inputs, ThreadPool* pool) const {
  require(std::ssize(inputs) == graph_.inputs, "the model takes {} input(s), not {}", graph_.inputs,
          inputs.size());
  const std::int64_t rows = inputs[0].shape.empty() ? 1 : inputs[0].shape[0];
  std::unique_ptr<Interpreter::Frame> frame;
  if (program_->interpreter) {
    frame = program_->interpreter->start(rows, pool != nullptr ? pool->threads() : 1);
  }

  // A value with no entry here is in the frame.
  std::vector<Tensor> values(graph_.values.size());
  std::vector<bool> present(values.size());
  const auto define = [&](int value, Tensor tensor) {
    graph_.values[value].check(tensor, rows);
    if (frame) frame->set(value, tensor);
    values[value] = std::move(tensor);
    present[value] = true;
  };
  const auto fetch = [&](int value) -> const Tensor& {
    if (!present[value]) define(value, frame->get(value));
    return values[value];
  };

  for (int input = 0; input < graph_.inputs; ++input) define(input, inputs[input]);
  for (const Program::Part& part : program_->parts) {
    const Segment& segment = part.segment;
    if (!part.plan) {
      frame->run(segment.operations);
      continue;
    }
    for (const int value : segment.inputs) fetch(value);
    for (const int value : segment.outputs) {
      Shape shape = graph_.values[value].shape;
      shape[0] = rows;
      define(value, Tensor::empty(DType::kFloat32, std::move(shape)));
    }
    run_sharded(*part.plan, values, rows, pool);
  }

  std::vector<Tensor> outputs;
  outputs.reserve(graph_.outputs.size());
  for (const Graph::Output& output : graph_.outputs) outputs.push_back(fetch(output.value));
  return outputs;
}

std::vector<SegmentReport> Model::report() const {
  std::vector<SegmentReport> reports;
  for (const auto& [segment, plan] : program_->parts) {
    SegmentReport report{plan != nullptr, plan ? plan->steps() : 0, {}, segment.reasons};
    for (const int index : segment.operations) {
      report.operations.push_back(graph_.operations[index].op);
    }
    reports.push_back(std::move(report));
  }
  return reports;
}

}  // namespace elf
