#include "models/program.h"

#include <algorithm>
#include <numeric>

#include "collectors/counters.h"
#include "collectors/event_loop.h"
#include "elf_core/error.h"
#include "elf_core/thread_pool.h"
#include "models/compiler/choose_layouts.h"
#include "models/compiler/fold_constants.h"
#include "models/compiler/fuse.h"
#include "models/compiler/trace_batch.h"

namespace elf {
namespace {

using std::int64_t;

std::vector<Value> values_at(const Graph& graph, std::span<const int> indices) {
  std::vector<Value> values;
  for (const int index : indices) values.push_back(graph.values[index]);
  return values;
}

std::vector<int64_t> every_size_to(int64_t most) {
  std::vector<int64_t> sizes(most);
  std::iota(sizes.begin(), sizes.end(), 1);
  return sizes;
}

Tensor allocate(const Value& value, int64_t rows) {
  return Tensor::empty(value.dtype.value_or(DType::kFloat32), value.shape_at(rows));
}

}  // namespace

Program::Program(Graph graph, Weights weights, const CompileSettings& settings, Refusals refusals,
                 const Dump& dump)
    : graph_(std::move(graph)), weights_(std::move(weights)) {
  dump.graph("1-parsed", graph_);
  fold_constants(graph_, weights_);
  dump.graph("2-folded", graph_);
  trace_batch(graph_);
  dump.graph("3-traced", graph_);
  const Lowered lowered = lower(graph_, weights_);

  // A segment that fails to compile is put back, and the graph is cut again.
  for (bool failed = true; failed;) {
    failed = false;
    std::vector<Segment> segments = partition(graph_, lowered, settings, refusals);
    dump.segments("4-partitioned", graph_, segments);
    const bool is_whole = segments.size() == 1 && take_over_the_ends(segments[0]);
    parts_.clear();
    for (Segment& segment : segments) {
      Part& part = parts_.emplace_back(std::move(segment));
      try {
        if (part.segment.is_compiled()) compile(part, lowered, settings, dump);
      } catch (const Error& error) {
        failed = true;
        for (const int index : part.segment.operations) {
          refusals.emplace(index, fmt::format("its segment failed to compile: {}", error.what()));
        }
      }
    }
    whole_ = is_whole ? parts_.data() : nullptr;
  }
  prepare_fallback();
}

bool Program::take_over_the_ends(Segment& segment) const {
  const auto is_input = [this](const Graph::End& end) {
    return end.value < std::ssize(graph_.inputs);
  };
  if (!segment.is_compiled() || std::ranges::any_of(graph_.outputs, is_input)) return false;
  segment.inputs.resize(graph_.inputs.size());
  std::iota(segment.inputs.begin(), segment.inputs.end(), 0);
  segment.outputs = graph_.output_values();
  return true;
}

// `part` is the last so far.
void Program::compile(Part& part, const Lowered& lowered, const CompileSettings& settings,
                      const Dump& dump) const {
  const Clock::time_point start = Clock::now();
  const Segment& segment = part.segment;
  const std::string folder = fmt::format("segment-{}/", parts_.size());
  dump.segments(folder + "1-subgraph", graph_, std::span(&segment, 1));
  std::vector<Step> steps;
  for (const int index : segment.operations) {
    const std::vector<Step>& own = lowered.operations[index].steps;
    steps.insert(steps.end(), own.begin(), own.end());
  }
  dump.steps(folder + "2-lowered", steps, lowered.shapes);
  Routine routine =
      choose_layouts(std::move(steps), lowered.shapes, segment.inputs, segment.outputs);
  dump.routine(folder + "3-layouts", routine);
  fuse(routine);
  dump.routine(folder + "4-fused", routine);
  const std::vector<Value> inputs = values_at(graph_, segment.inputs);
  const std::vector<Value> outputs = values_at(graph_, segment.outputs);
  part.plan = std::make_unique<Plan>(std::move(routine), inputs, outputs);
  const Plan& plan = *part.plan;
  dump.routine(folder + "5-program", plan.routine(), &plan.memory());

  const std::vector<int64_t> sizes =
      settings.batch_sizes.empty() ? every_size_to(plan.group()) : settings.batch_sizes;
  constexpr int64_t kWorkWorthAThread = 1 << 21;
  part.sharder =
      std::make_unique<Sharder>(inputs, outputs, sizes, std::bind_front(&Plan::run, &plan),
                                kWorkWorthAThread / (plan.work() + 1) + 1);
  require_memory(
      "a shard",
      static_cast<double>(plan.memory().floats(part.sharder->sizes().back())) * sizeof(float));
  part.compile_seconds = Seconds(Clock::now() - start).count();
}

void Program::place(const Placement& placement, const CompileSettings& settings,
                    const std::shared_ptr<gpu::LanePool>& lanes) {
  for (Part& part : parts_) {
    if (!part.plan) continue;
    const std::vector<Value> inputs = values_at(graph_, part.segment.inputs);
    const std::vector<Value> outputs = values_at(graph_, part.segment.outputs);
    for (const gpu::Gpu* gpu : placement.gpus) {
      std::unique_ptr<Sharder>& copy = part.copies.emplace_back();
      if (gpu == nullptr) continue;
      const auto plan = std::make_shared<gpu::GpuPlan>(
          *gpu, placement.precision, part.plan->routine(), inputs, outputs, settings.batch_sizes,
          lanes, &part - parts_.data());
      // It pads a short shard itself, at no cost.
      const int64_t most = plan->sizes().back();
      copy = std::make_unique<Sharder>(inputs, outputs, every_size_to(most),
                                       std::bind_front(&gpu::GpuPlan::run, plan), most);
    }
  }
}

void Program::prepare_fallback() {
  std::vector<int> operations;
  std::vector<int> kept = graph_.output_values();
  for (const Part& part : parts_) {
    const std::vector<int>& more = part.plan ? part.segment.inputs : part.segment.operations;
    std::ranges::copy(more, std::back_inserter(part.plan ? kept : operations));
  }
  if (!operations.empty()) interpreter_ = Interpreter::create(graph_, weights_, operations, kept);
}

std::vector<Tensor> Program::run_part(const Part& part, std::span<const Tensor> inputs,
                                      int64_t rows, ThreadPool* pool, int device) const {
  std::vector<Tensor> outputs;
  std::vector<Rows> views;
  for (const Tensor& input : inputs) views.push_back(Rows::of(input, rows));
  for (const int value : part.segment.outputs) {
    views.push_back(Rows::of(outputs.emplace_back(allocate(graph_.values[value], rows)), rows));
  }
  part.on(device).run(std::span(views).first(inputs.size()),
                      std::span(views).subspan(inputs.size()), rows, pool);
  return outputs;
}

std::vector<Tensor> Program::run(std::span<const Tensor> inputs, int64_t rows, ThreadPool* pool,
                                 int device, std::span<double> seconds) const {
  std::vector<Tensor> outputs;
  const auto is_batched = [this](const Graph::End& end) {
    return graph_.values[end.value].is_batched();
  };
  if (rows == 0 && std::ranges::all_of(graph_.outputs, is_batched)) {
    for (const Graph::End& end : graph_.outputs)
      outputs.push_back(allocate(graph_.values[end.value], 0));
    return outputs;
  }

  const auto frame =
      interpreter_ ? interpreter_->start(rows, pool != nullptr ? pool->threads() : 1) : nullptr;
  std::map<int, Tensor> values;  // The others are in the frame.
  const auto define = [&](int value, const Tensor& tensor) {
    if (frame) frame->set(value, tensor);
    values[value] = tensor;
  };
  const auto fetch = [&](int value, Interpreter::Order order) {
    return values.contains(value) ? values[value] : frame->get(value, order);
  };
  for (int input = 0; input < std::ssize(inputs); ++input) define(input, inputs[input]);
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    const Clock::time_point start = Clock::now();
    const Segment& segment = parts_[index].segment;
    if (segment.is_compiled()) {
      std::vector<Tensor> given;
      given.reserve(segment.inputs.size());
      for (const int value : segment.inputs)
        given.push_back(fetch(value, Interpreter::Order::kAny));
      const std::vector<Tensor> results = run_part(parts_[index], given, rows, pool, device);
      for (std::size_t n = 0; n < results.size(); ++n) define(segment.outputs[n], results[n]);
    } else {
      frame->run(segment.operations);
    }
    if (!seconds.empty()) seconds[index] += Seconds(Clock::now() - start).count();
  }
  for (const Graph::End& end : graph_.outputs)
    outputs.push_back(fetch(end.value, Interpreter::Order::kRowMajor));
  return outputs;
}

}  // namespace elf
