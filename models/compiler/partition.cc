#include "models/compiler/partition.h"

#include <algorithm>
#include <set>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {
namespace {

// Whether `pattern` is the whole of a dotted name, or its first parts.
bool begins(std::string_view name, std::string_view pattern) {
  return name.starts_with(pattern) &&
         (name.size() == pattern.size() || name[pattern.size()] == '.');
}

std::vector<bool> find_named(const Graph& graph, const std::vector<std::string>& patterns) {
  std::vector<bool> named(graph.operations.size());
  for (const std::string& pattern : patterns) {
    bool found = false;
    for (int index = 0; index < std::ssize(named); ++index) {
      const Graph::Operation& operation = graph.operations[index];
      if (begins(graph.name_of(index), pattern) || begins(operation.op, pattern) ||
          begins(operation.module, pattern)) {
        found = named[index] = true;
      }
    }
    require(found, "no operation, operator or module is named '{}'", pattern);
  }
  return named;
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const Lowered& lowered, const CompileSettings& settings,
              Refusals refusals)
      : graph_(graph),
        lowered_(lowered),
        minimum_size_(settings.minimum_segment_size),
        forced_(find_named(graph, settings.force_fuse)),
        refusals_(std::move(refusals)) {
    const std::vector<bool> barred = find_named(graph, settings.no_fuse);
    for (int index = 0; index < std::ssize(forced_); ++index) {
      if (forced_[index]) continue;
      if (!lowered.operations[index].refusal.empty())
        refusals_.emplace(index, lowered.operations[index].refusal);
      if (barred[index]) refusals_.emplace(index, "it is named in no_fuse");
    }
  }

  std::vector<Segment> run() && {
    // Each round compiles less. The sizes that a refused reshape reads, for one, are then needed.
    for (;;) {
      std::vector<Segment> segments = cut();
      const bool any_product =
          std::ranges::any_of(segments, [this](const Segment& s) { return has_product(s); });
      const std::size_t refused = refusals_.size();
      for (const Segment& segment : segments) {
        if (!segment.is_compiled()) continue;
        const std::string reason = objections(segment, any_product, segments.size() == 1);
        for (const int index : segment.operations) {
          if (!reason.empty()) refusals_.emplace(index, reason);
        }
      }
      if (refusals_.size() == refused) return segments;
    }
  }

 private:
  bool is_eligible(int operation) const { return !refusals_.contains(operation); }

  // Steps may read less than their operation: a reshape has no use for the sizes that it is given.
  std::vector<int> reads(int operation) const {
    const Lowered::Operation& steps = lowered_.operations[operation];
    return is_eligible(operation) && steps.refusal.empty() ? steps.reads
                                                           : graph_.operations[operation].inputs();
  }

  std::vector<int> needed_operations() const {
    std::vector<bool> is_read(graph_.values.size());
    for (const Graph::End& output : graph_.outputs) is_read[output.value] = true;
    std::vector<int> needed;
    for (auto index = static_cast<int>(graph_.operations.size()); index-- > 0;) {
      if (std::ranges::none_of(graph_.operations[index].outputs, [&](int v) { return is_read[v]; }))
        continue;
      needed.push_back(index);
      for (const int value : reads(index)) is_read[value] = true;
    }
    std::ranges::reverse(needed);
    return needed;
  }

  // Stages alternate between LibTorch and the compiler, and an operation takes the earliest of its
  // kind that has its inputs. So every path runs forward through the stages.
  std::vector<Segment> cut() const {
    std::vector<int> stage_of(graph_.values.size(), -1);  // By value.
    std::map<int, Segment> stages;
    std::set<std::pair<int, int>> borders;  // A stage, and a value that enters or leaves it.
    const auto cross = [&](int value, int stage) {
      if (stage_of[value] >= 0 && borders.emplace(stage_of[value], value).second) {
        stages[stage_of[value]].outputs.push_back(value);
      }
      if (stage >= 0 && borders.emplace(stage, value).second) stages[stage].inputs.push_back(value);
    };
    for (const int index : needed_operations()) {
      const std::vector<int> inputs = reads(index);
      int stage = 0;
      for (const int value : inputs) stage = std::max(stage, stage_of[value]);
      if ((stage % 2 == 1) != is_eligible(index)) ++stage;
      stages[stage].operations.push_back(index);
      if (!is_eligible(index)) stages[stage].reasons.push_back(refusals_.at(index));
      for (const int value : inputs) {
        if (stage_of[value] != stage) cross(value, stage);
      }
      for (const int value : graph_.operations[index].outputs) stage_of[value] = stage;
    }
    for (const Graph::End& output : graph_.outputs) cross(output.value, -1);
    std::vector<Segment> segments;
    segments.reserve(stages.size());
    for (auto& [stage, segment] : stages) segments.push_back(std::move(segment));
    return segments;
  }

  bool has_product(const Segment& segment) const {
    return segment.is_compiled() && std::ranges::any_of(segment.operations, [this](int index) {
             return std::ranges::any_of(lowered_.operations[index].steps, [](const Step& step) {
               return step.as<Step::Product>() != nullptr || step.as<Step::MatMul>() != nullptr;
             });
           });
  }

  // Every reason not to compile a segment, or nothing.
  std::string objections(const Segment& segment, bool any_product, bool is_whole) const {
    std::vector<std::string> reasons;
    if (segment.inputs.empty()) reasons.emplace_back("has no inputs");
    for (const auto* ends : {&segment.inputs, &segment.outputs}) {
      for (const int value : *ends) {
        if (graph_.values[value].is_known()) continue;
        reasons.push_back(fmt::format("has an {} '{}' whose shape is not fully known",
                                      ends == &segment.inputs ? "input" : "output",
                                      graph_.values[value].name));
      }
    }
    bool forced = false;
    for (const int index : segment.operations) {
      forced |= forced_[index];
      const std::string& refusal = lowered_.operations[index].refusal;
      if (!refusal.empty())
        reasons.push_back(fmt::format("holds '{}' by force ({})", graph_.name_of(index), refusal));
    }
    if (!forced && !is_whole && std::ssize(segment.operations) < minimum_size_) {
      reasons.push_back(fmt::format("has fewer than {} operations", minimum_size_));
    }
    // A plan would not repay the change of layout at its borders.
    if (!forced && any_product && !has_product(segment))
      reasons.emplace_back("has no product to fuse with");
    constexpr std::size_t kMostShown = 8;
    reasons.resize(std::min(reasons.size(), kMostShown));
    return reasons.empty() ? "" : fmt::format("its segment {:.1000}", comma_list(reasons));
  }

  const Graph& graph_;
  const Lowered& lowered_;
  std::int64_t minimum_size_;
  std::vector<bool> forced_;
  Refusals refusals_;
};

}  // namespace

std::vector<Segment> partition(const Graph& graph, const Lowered& lowered,
                               const CompileSettings& settings, Refusals refusals) {
  return Partitioner(graph, lowered, settings, std::move(refusals)).run();
}

}  // namespace elf
