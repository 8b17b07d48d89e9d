#include "models/model.h"

#include <algorithm>

#include "collectors/counters.h"
#include "collectors/event_loop.h"
#include "elf_core/error.h"
#include "elf_core/text.h"
#include "models/self_check.h"

namespace elf {
namespace {

void require_all_compiled(const Report& report) {
  std::vector<std::string> left;
  for (std::size_t index = 0; index < report.segments.size(); ++index) {
    for (const auto& [name, op, module, reason] : report.segments[index].operations) {
      if (!reason.empty())
        left.push_back(fmt::format("'{}' ({}) in segment {}: {}", name, op, index + 1, reason));
    }
  }
  require(left.empty(), "{} operation(s) are not compiled: {:.4000}", left.size(),
          comma_list(left));
}

// The names of the weights with one entry for each block of a layout, and the name of that layout.
std::map<std::string, std::string> weights_by_block(const Graph& graph) {
  std::map<std::string, std::string> layouts;
  for (const Graph::Operation& operation : graph.operations) {
    const std::string* layout = operation.weight_name("layout");
    for (const char* argument : {"weight", "gates"}) {
      const std::string* name = operation.weight_name(argument);
      if (layout != nullptr && name != nullptr) layouts[*name] = *layout;
    }
  }
  return layouts;
}

}  // namespace

Model::Model(ModelFile file, const LoadOptions& options)
    : file_(std::move(file)), placement_(options.placement), lanes_(gpu::make_lane_pool()) {
  const Clock::time_point start = Clock::now();
  file_.settings.validate();
  graph_ = std::make_shared<Graph>(Graph::parse(file_.graph));
  for (const auto& [name, tensor] : file_.weights) {
    require(tensor.shape.size() <= Graph::kMaxAxes, "weight '{}' has more than {} axes", name,
            Graph::kMaxAxes);
  }
  const Weights references = file_.weights;
  std::erase_if(file_.weights,
                [](const auto& entry) { return entry.first.starts_with(kCheckPrefix); });
  build({});
  if (options.check) check(references);
  if (!options.dump.empty()) build(options);
  if (options.check) require_gpus_to_agree(*program_, placement_);
  compile_seconds_ = Seconds(Clock::now() - start).count();
  if (options.strict) require_all_compiled(report());
}

void Model::build(const LoadOptions& options) {
  auto program = std::make_shared<Program>(*graph_, file_.weights, file_.settings, disagreements_,
                                           options.dump.empty() ? Dump() : Dump(options.dump));
  program->place(placement_, file_.settings, lanes_);
  program_ = std::move(program);
}

void Model::check(const Weights& references) {
  check_ = "passed";
  Refusals found;
  try {
    if (reproduces(*program_, references)) return;
    found = find_disagreements(*program_);
  } catch (const Error& error) {
    check_ = fmt::format("not possible on random inputs ({})", error.what());
  }
  if (found.empty()) return;
  disagreements_ = std::move(found);
  check_ = "what disagreed is left to LibTorch";
  build({});
}

std::shared_ptr<Model> Model::load(const std::filesystem::path& path, const LoadOptions& options) {
  ModelFile file = ModelFile::read(path);
  try {
    return std::make_shared<Model>(std::move(file), options);
  } catch (const Error& error) {
    fail("cannot load model {}: {}", path.string(), error.what());
  }
}

void Model::save(const std::filesystem::path& path) const {
  ModelFile file = file_;
  file.weights.merge(reference_outputs(*program_));
  file.write(path);
}

std::shared_ptr<Model> Model::with_weights(const Weights& weights) const {
  const Clock::time_point start = Clock::now();
  const auto given = [&](const std::string& name) -> const Tensor& {
    const Weights& source = name.starts_with("constant/") ? file_.weights : weights;
    require(source.contains(name), "the new weights lack '{}'", name);
    return source.at(name);
  };
  const std::map<std::string, std::string> layouts = weights_by_block(*graph_);
  auto model = std::make_shared<Model>(*this);
  for (auto& [name, tensor] : model->file_.weights) {
    if (layouts.contains(name) && !tensor.shape.empty()) {
      const Tensor& grid = given(layouts.at(name));
      tensor.shape[0] = std::ranges::count(std::span(grid.data<std::uint8_t>(), grid.bytes()), 1);
    }
    const Tensor& fresh = given(name);
    if (fresh.dtype != tensor.dtype || fresh.shape != tensor.shape) {
      fail("weight '{}' must be {} {}, not {} {}", name, dtype_name(tensor.dtype),
           shape_text(tensor.shape), dtype_name(fresh.dtype), shape_text(fresh.shape));
    }
    tensor = fresh;
  }
  model->build({});
  model->compile_seconds_ = Seconds(Clock::now() - start).count();
  return model;
}

std::vector<Tensor> Model::run(std::span<const Tensor> inputs, ThreadPool* pool) const {
  return program_->run(inputs, batch_of(graph_->input_values(), inputs), pool, 0);
}

bool Model::runs_in_place() const { return program_->whole() != nullptr; }

void Model::run(std::span<const Rows> inputs, std::span<const Rows> outputs, std::int64_t rows,
                ThreadPool* pool, int device) const {
  device %= static_cast<int>(placement_.gpus.size());
  const std::span values = graph_->input_values();
  const bool readable =
      std::ranges::equal(values, inputs, [](const Value& value, const Rows& given) {
        return value.dtype == given.dtype || value.dtype == DType::kFloat32;
      });
  if (runs_in_place() && readable)
    return program_->whole()->on(device).run(inputs, outputs, rows, pool);

  require(inputs.size() == values.size() && outputs.size() == graph_->outputs.size(),
          "the model has {} input(s) and {} output(s)", values.size(), graph_->outputs.size());
  std::vector<Tensor> tensors;
  for (const Rows& input : inputs) {
    const Value& value = values[tensors.size()];
    Tensor tensor{input.dtype,
                  value.shape_at(rows),
                  {std::shared_ptr<void>(), static_cast<std::byte*>(input.data)},
                  input.channels_last};
    if (value.pieces() > 1 && input.capacity != rows) {
      tensor = Tensor::empty(input.dtype, tensor.shape);
      copy_rows(value, input, Rows::of(tensor, rows), rows);
    }
    tensors.push_back(
        value.dtype == input.dtype ? tensor : tensor.converted(value.dtype.value_or(input.dtype)));
  }
  const std::vector<Tensor> results = program_->run(tensors, rows, pool, device);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index].data == nullptr) continue;
    const Value& value = graph_->values[graph_->outputs[index].value];
    require(value.is_batched() && value.dtype == outputs[index].dtype,
            "'{}' is {}, which does not fit its memory", value.name, value.text());
    copy_rows(value, Rows::of(results[index], rows), outputs[index], rows);
  }
}

Report Model::report(std::int64_t rows) const {
  Report report = Report::of(*program_, rows);
  report.compile_seconds = compile_seconds_;
  report.check = check_;
  return report;
}

}  // namespace elf
