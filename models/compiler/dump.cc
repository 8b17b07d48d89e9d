#include "models/compiler/dump.h"

#include <array>

#include "elf_core/error.h"
#include "elf_core/file.h"
#include "elf_core/text.h"

namespace elf {
namespace {

namespace fs = std::filesystem;

std::string item_text(const Graph& graph, const Graph::Item& item) {
  return std::visit(
      [&]<class T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, Graph::ValueRef>) {
          return graph.values[held.index].name;
        } else if constexpr (std::is_same_v<T, Graph::WeightRef>) {
          return fmt::format("@{}", held.name);
        } else if constexpr (std::is_same_v<T, DType>) {
          return std::string(dtype_name(held));
        } else if constexpr (std::is_empty_v<T>) {
          return std::is_same_v<T, Graph::BatchSize> ? "batch" : "none";
        } else {
          return fmt::to_string(held);
        }
      },
      item);
}

std::string values_text(const Graph& graph, std::span<const int> values) {
  std::vector<std::string> parts;
  for (const int index : values) {
    const Value& value = graph.values[index];
    parts.push_back(fmt::format("{}: {}", value.name, value.text()));
    if (value.outer > 1) parts.back() += fmt::format(" in {} runs", value.outer);
  }
  return printable(comma_list(parts));
}

std::string operation_text(const Graph& graph, int index) {
  const Graph::Operation& operation = graph.operations[index];
  std::vector<std::string> arguments;
  for (const auto& [name, argument] : operation.arguments) {
    std::vector<std::string> items;
    items.reserve(argument.items.size());
    for (const Graph::Item& item : argument.items) items.push_back(item_text(graph, item));
    arguments.push_back(
        fmt::format(fmt::runtime(argument.is_list ? "{}=[{}]" : "{}={}"), name, comma_list(items)));
  }
  return printable(fmt::format("{} = {}({})", values_text(graph, operation.outputs), operation.op,
                               comma_list(arguments)));
}

std::string step_text(const Step& step) {
  constexpr std::array<std::string_view, std::variant_size_v<Step::Core>> kCores = {
      "copy",   "shuffle", "scale",  "gather", "product",  "softmax",
      "lookup", "matmul",  "binary", "pool",   "normalize"};
  std::string text = fmt::format("{}({})", kCores.at(step.core.index()), comma_list(step.inputs));
  if (const auto* product = step.as<Step::Product>()) {
    text +=
        fmt::format(" of {} inputs and {} taps", product->filters->inputs, product->filters->taps);
  }
  if (const auto* gather = step.as<Step::Gather>())
    text += fmt::format(" in {} runs", gather->runs.size());
  if (step.affine) text += ", gain and bias";
  if (step.residual) text += fmt::format(", plus {}", *step.residual);
  if (step.activation) text += ", activation";
  return text;
}

}  // namespace

Dump::Dump(fs::path folder) : folder_(std::move(folder)) {
  require(!fs::exists(folder_) || (fs::is_directory(folder_) && fs::is_empty(folder_)),
          "{} is not a new or empty folder", folder_.string());
}

void Dump::write(const std::string& name, const std::string& text) const {
  fs::create_directories((folder_ / name).parent_path());
  replace_file(folder_ / (name + ".txt"), text);
}

void Dump::graph(const std::string& name, const Graph& graph) const {
  if (folder_.empty()) return;
  Segment whole{graph.needed_operations(), {}, {}, graph.output_values()};
  for (const Graph::End& input : graph.inputs) whole.inputs.push_back(input.value);
  segments(name, graph, std::span(&whole, 1));
}

void Dump::segments(const std::string& name, const Graph& graph,
                    std::span<const Segment> segments) const {
  if (folder_.empty()) return;
  std::string text;
  for (const Segment& segment : segments) {
    text += fmt::format("read {}\n", values_text(graph, segment.inputs));
    for (std::size_t n = 0; n < segment.operations.size(); ++n) {
      text += fmt::format("  {}\n", operation_text(graph, segment.operations[n]));
      if (!segment.is_compiled())
        text += fmt::format("    by LibTorch: {}\n", printable(segment.reasons[n]));
    }
    text += fmt::format("write {}\n", values_text(graph, segment.outputs));
  }
  write(name, text);
}

void Dump::steps(const std::string& name, std::span<const Step> steps,
                 std::span<const Shape> shapes) const {
  if (folder_.empty()) return;
  std::string text;
  for (const Step& step : steps) {
    text +=
        fmt::format("{}: {} = {}\n", step.output, shape_text(shapes[step.output]), step_text(step));
  }
  write(name, text);
}

void Dump::routine(const std::string& name, const Routine& routine,
                   const MemoryPlan* memory) const {
  if (folder_.empty()) return;
  const auto buffer_text = [&](int buffer) {
    const Form& form = routine.buffers[buffer];
    return fmt::format("{}: {} cells of {} channels{}", buffer, form.cells(), form.channels,
                       memory != nullptr ? fmt::format(" in slot {}", memory->slots[buffer]) : "");
  };
  std::string text;
  for (const auto& read : routine.reads)
    text += fmt::format("{} = input {}\n", buffer_text(read.buffer), read.port);
  for (const Step& step : routine.steps)
    text += fmt::format("{} = {}\n", buffer_text(step.output), step_text(step));
  for (const auto& end : routine.writes)
    text += fmt::format("output {} = {}\n", end.port, end.buffer);
  write(name, text);
}

}  // namespace elf
