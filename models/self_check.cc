#include "models/self_check.h"

#include <algorithm>
#include <cmath>

#include "elf_core/error.h"
#include "elf_core/random.h"

namespace elf {
namespace {

using std::int64_t;
using Order = Interpreter::Order;

constexpr std::array<int64_t, 2> kBatches = {2, 3};
constexpr double kTolerance = 1e-3;

// The largest difference, over the largest magnitude or `least`. Infinities and NaN must be alike.
double distance(const Tensor& actual, const Tensor& exact, double least = kTolerance) {
  if (actual.dtype != exact.dtype || actual.shape != exact.shape || actual.channels_last)
    return INFINITY;
  return visit_dtype(exact.dtype, [&]<class T>(T) {
    double scale = least;
    double error = 0;
    for (int64_t n = 0, size = exact.size(); n < size; ++n) {
      const auto a = static_cast<double>(actual.data<T>()[n]);
      const auto b = static_cast<double>(exact.data<T>()[n]);
      if (std::isfinite(b)) scale = std::max(scale, std::abs(b));
      if (a == b || (std::isnan(a) && std::isnan(b))) continue;
      error = std::max(error, std::isnan(a - b) ? INFINITY : std::abs(a - b));
    }
    return error / scale;
  });
}

// Calls visit(rows, frame) with the `kept` values of the uncompiled graph.
template <class Visit>
void run_uncompiled(const Program& program, const std::vector<int>& kept, const Visit& visit) {
  const Graph& graph = program.graph();
  const std::vector<int> operations = graph.needed_operations();
  const auto interpreter = Interpreter::create(graph, program.weights(), operations, kept);
  for (const int64_t rows : kBatches) {
    const auto frame = interpreter->start(rows, 1);
    const std::vector<Tensor> inputs = probe_inputs(graph, rows);
    for (int input = 0; input < std::ssize(inputs); ++input) frame->set(input, inputs[input]);
    frame->run(operations);
    visit(rows, *frame);
  }
}

std::string reference_name(int64_t rows, std::size_t output) {
  return fmt::format("{}{}/{}", kCheckPrefix, rows, output);
}

}  // namespace

std::vector<Tensor> probe_inputs(const Graph& graph, int64_t rows) {
  Rng rng(rows);
  std::vector<Tensor> inputs;
  for (const Value& value : graph.input_values()) {
    const Tensor& input = inputs.emplace_back(
        Tensor::empty(value.dtype.value_or(DType::kFloat32), value.shape_at(rows)));
    visit_dtype(input.dtype, [&]<class T>(T) {
      std::generate_n(input.data<T>(), input.size(), [&] {
        return std::is_floating_point_v<T> ? static_cast<T>(2 * rng.uniform() - 1)
                                           : static_cast<T>(rng.below(2));
      });
    });
  }
  return inputs;
}

Refusals find_disagreements(const Program& program) {
  std::vector<int> borders;
  for (const Program::Part& part : program.parts()) {
    if (!part.plan) continue;
    std::ranges::copy(part.segment.inputs, std::back_inserter(borders));
    std::ranges::copy(part.segment.outputs, std::back_inserter(borders));
  }
  Refusals refusals;
  if (borders.empty()) return refusals;
  run_uncompiled(program, borders, [&](int64_t rows, Interpreter::Frame& exact) {
    for (const Program::Part& part : program.parts()) {
      if (!part.plan) continue;
      std::vector<Tensor> inputs;
      inputs.reserve(part.segment.inputs.size());
      for (const int value : part.segment.inputs) inputs.push_back(exact.get(value, Order::kAny));
      const std::vector<Tensor> outputs = program.run_part(part, inputs, rows, nullptr);
      for (std::size_t n = 0; n < outputs.size(); ++n) {
        const int value = part.segment.outputs[n];
        const double error = distance(outputs[n], exact.get(value, Order::kRowMajor));
        if (error <= kTolerance) continue;
        const std::string reason = fmt::format(
            "its segment disagreed with the uncompiled graph on '{:.200}', by {:.2g} of its size, "
            "at a batch of {}",
            program.graph().values[value].name, error, rows);
        for (const int index : part.segment.operations) refusals.emplace(index, reason);
      }
    }
  });
  return refusals;
}

Weights reference_outputs(const Program& program) {
  constexpr int64_t kMostElements = 1 << 16;
  const std::vector<int> outputs = program.graph().output_values();
  int64_t elements = 0;
  for (const int value : outputs) elements += program.graph().values[value].row_size();
  Weights references;
  if (elements > kMostElements || program.parts().empty()) return references;
  try {
    run_uncompiled(program, outputs, [&](int64_t rows, Interpreter::Frame& exact) {
      for (std::size_t n = 0; n < outputs.size(); ++n)
        references[reference_name(rows, n)] = exact.get(outputs[n], Order::kRowMajor);
    });
  } catch (const Error&) {
    references.clear();
  }
  return references;
}

bool reproduces(const Program& program, const Weights& references) {
  for (const int64_t rows : kBatches) {
    if (!references.contains(reference_name(rows, 0))) return false;
    const std::vector<Tensor> outputs =
        program.run(probe_inputs(program.graph(), rows), rows, nullptr);
    for (std::size_t n = 0; n < outputs.size(); ++n) {
      const auto exact = references.find(reference_name(rows, n));
      if (exact == references.end() || !(distance(outputs[n], exact->second) <= kTolerance))
        return false;
    }
  }
  return true;
}

void require_gpus_to_agree(const Program& program, const Placement& placement) {
  if (!placement.has_gpu()) return;
  const int64_t rows = kBatches.back();
  const std::vector<Tensor> inputs = probe_inputs(program.graph(), rows);
  std::vector<Tensor> exact;
  try {
    exact = program.run(inputs, rows, nullptr);
  } catch (const Error&) {
    return;  // It does not take random inputs.
  }
  constexpr std::array kByPrecision = {kTolerance, 0.05, 0.25};
  const double tolerance = kByPrecision.at(static_cast<std::size_t>(placement.precision));
  for (int device = 0; device < std::ssize(placement.gpus); ++device) {
    const std::vector<Tensor> outputs = program.run(inputs, rows, nullptr, device);
    for (std::size_t n = 0; n < outputs.size(); ++n) {
      const double error = distance(outputs[n], exact[n], 1);
      require(error <= tolerance, "on the GPU, '{}' differs from the CPU's by {:.2g} of its size{}",
              program.graph().values[program.graph().outputs[n].value].name, error,
              tolerance > kTolerance ? "; use the precision float32" : "");
    }
  }
}

}  // namespace elf
