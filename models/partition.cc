#include "models/partition.h"

#include <algorithm>
#include <set>

#include "models/lower.h"

namespace elf {
namespace {

using Lowered = std::variant<Step, std::string>;

// A step may read less than its operation: a reshape has no use for the sizes that it is given.
std::vector<int> reads(const Graph::Operation& operation, const Lowered& lowered) {
  const Step* step = std::get_if<Step>(&lowered);
  if (step == nullptr) return operation.inputs;
  if (step->residual) return {step->input, *step->residual};
  return {step->input};
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const Weights& weights) : graph_(graph) {
    for (const Graph::Operation& operation : graph.operations) {
      lowered_.push_back(lower(graph, operation, weights));
    }
  }

  std::vector<Segment> run() && {
    std::vector<Segment> segments = cut();
    if (segments.size() > 1) {
      for (const Segment& segment : segments) demote_if_trivial(segment);
      segments = cut();
    }
    for (Segment& segment : segments) fill(segment);
    return segments;
  }

 private:
  bool is_step(int operation) const { return std::holds_alternative<Step>(lowered_[operation]); }

  // Finds the operations that are needed, and groups them into runs of one kind.
  std::vector<Segment> cut() {
    const auto count = static_cast<int>(lowered_.size());
    last_reader_.assign(graph_.values.size(), kUnread);
    for (const Graph::Output& output : graph_.outputs) last_reader_[output.value] = count;
    const auto is_read = [this](int value) { return last_reader_[value] != kUnread; };
    std::vector<int> needed;
    for (int index = count - 1; index >= 0; --index) {
      const Graph::Operation& operation = graph_.operations[index];
      if (std::ranges::none_of(operation.outputs, is_read)) continue;
      if (is_step(index) && std::ranges::any_of(std::span(operation.outputs).subspan(1), is_read)) {
        lowered_[index] = "more than its first result is used";
      }
      needed.push_back(index);
      for (const int value : reads(operation, lowered_[index])) {
        last_reader_[value] = std::max(last_reader_[value], index);
      }
    }
    std::ranges::reverse(needed);

    std::vector<Segment> segments;
    for (const int index : needed) {
      if (segments.empty() || is_step(index) != is_step(segments.back().operations.back())) {
        segments.emplace_back();
      }
      segments.back().operations.push_back(index);
    }
    return segments;
  }

  // Without a product, a plan would not repay the change of layout at its borders.
  void demote_if_trivial(const Segment& segment) {
    const auto is_trivial = [this](int index) {
      return is_step(index) && !std::get<Step>(lowered_[index]).has_weights();
    };
    if (!std::ranges::all_of(segment.operations, is_trivial)) return;
    for (const int index : segment.operations) lowered_[index] = "it has no product to fuse with";
  }

  void fill(Segment& segment) {
    std::set<int> known;
    for (const int index : segment.operations) {
      if (!is_step(index)) {
        segment.reasons.push_back(std::get<std::string>(lowered_[index]));
        continue;
      }
      for (const int value : reads(graph_.operations[index], lowered_[index])) {
        if (known.insert(value).second) segment.inputs.push_back(value);
      }
      const int output =
          segment.steps.emplace_back(std::get<Step>(std::move(lowered_[index]))).output;
      known.insert(output);
      if (last_reader_[output] > segment.operations.back()) segment.outputs.push_back(output);
    }
  }

  static constexpr int kUnread = -1;

  const Graph& graph_;
  std::vector<Lowered> lowered_;  // By operation.
  std::vector<int> last_reader_;  // By value. Past the last operation for the graph's outputs.
};

}  // namespace

std::vector<Segment> partition(const Graph& graph, const Weights& weights) {
  return Partitioner(graph, weights).run();
}

}  // namespace elf
