#include "models/report.h"

#include <algorithm>

#include "collectors/counters.h"
#include "collectors/event_loop.h"
#include "elf_core/error.h"
#include "elf_core/text.h"
#include "models/self_check.h"

namespace elf {
namespace {

std::vector<Report::Port> ports_of(const Program& program, const Program::Part& part,
                                   std::span<const int> values) {
  const Graph& graph = program.graph();
  std::vector<Report::Port> ports;
  for (const int index : values) {
    const Value& value = graph.values[index];
    const bool shared =
        program.whole() != nullptr || (part.plan && index < std::ssize(graph.inputs));
    ports.push_back({value.name, value.text(), value.batch_axis(), shared});
  }
  return ports;
}

std::vector<double> time_parts(const Program& program, std::int64_t rows) {
  require_range("the batch size", rows, 1, 1 << 20);
  double elements = 0;
  for (const Program::Part& part : program.parts()) {
    for (const auto* ends : {&part.segment.inputs, &part.segment.outputs}) {
      for (const int value : *ends)
        elements += static_cast<double>(program.graph().values[value].row_size());
    }
  }
  require_memory("a batch of that size", elements * static_cast<double>(rows) * sizeof(double));
  const std::vector<Tensor> inputs = probe_inputs(program.graph(), rows);
  program.run(inputs, rows, nullptr, 0);
  std::vector<double> seconds(program.parts().size());
  int runs = 0;
  for (const auto start = Clock::now(); runs == 0 || Clock::now() - start < Seconds(0.1); ++runs) {
    program.run(inputs, rows, nullptr, 0, seconds);
  }
  for (double& total : seconds) total /= runs;
  return seconds;
}

std::string ports_text(std::span<const Report::Port> ports) {
  std::vector<std::string> texts;
  for (const Report::Port& port : ports) {
    texts.push_back(fmt::format("{}: {}{}", port.name, port.type, port.shared ? " in place" : ""));
  }
  return comma_list(texts);
}

std::string heading(const Report::Segment& segment) {
  const std::size_t count = segment.operations.size();
  if (!segment.compiled) return fmt::format("LibTorch: {} operation(s), on the whole batch", count);
  const auto megabytes = [](std::int64_t bytes) { return static_cast<double>(bytes) / 1e6; };
  return fmt::format(
      "compiled in {:.1f} ms: {} operation(s) in {} step(s), on shards of up to {}; {:.2f} MB of "
      "weights and {:.2f} MB of scratch",
      1e3 * segment.compile_seconds, count, segment.steps, segment.batch_sizes.back(),
      megabytes(segment.weight_bytes), megabytes(segment.scratch_bytes));
}

}  // namespace

Report Report::of(const Program& program, std::int64_t rows) {
  const Graph& graph = program.graph();
  const std::vector<double> seconds =
      rows != 0 ? time_parts(program, rows) : std::vector<double>(program.parts().size());
  Report report;
  report.timed_rows = rows;
  for (const Program::Part& part : program.parts()) {
    Segment segment{.compiled = part.plan != nullptr,
                    .inputs = ports_of(program, part, part.segment.inputs),
                    .outputs = ports_of(program, part, part.segment.outputs),
                    .run_seconds = seconds[report.segments.size()],
                    .compile_seconds = part.compile_seconds};
    for (const int index : part.segment.operations) {
      const Graph::Operation& operation = graph.operations[index];
      segment.operations.push_back(
          {graph.name_of(index), operation.op, operation.module,
           part.plan ? "" : part.segment.reasons[segment.operations.size()]});
    }
    if (part.sharder) {
      segment.steps = std::ssize(part.plan->routine().steps);
      segment.batch_sizes = part.sharder->sizes();
      segment.weight_bytes = part.plan->weight_bytes();
      segment.scratch_bytes =
          part.plan->memory().floats(segment.batch_sizes.back()) * std::int64_t{sizeof(float)};
    }
    report.segments.push_back(std::move(segment));
  }
  return report;
}

double Report::compiled_share() const {
  double compiled = 0;
  double all = 0;
  for (const Segment& segment : segments) {
    all += static_cast<double>(segment.operations.size());
    if (segment.compiled) compiled += static_cast<double>(segment.operations.size());
  }
  return all > 0 ? compiled / all : 1;
}

std::string Report::text() const {
  // Rounded down, so that 100% means all.
  std::string text = printable(
      fmt::format("{}% of the operations are compiled, in {:.1f} ms. Self-check: {}",
                  static_cast<int>(100 * compiled_share()), 1e3 * compile_seconds, check));
  const auto add = [&](const std::string& line) { text.append("\n").append(printable(line)); };
  int number = 0;
  for (const Segment& segment : segments) {
    add(fmt::format("{}. {}", ++number, heading(segment)));
    add(fmt::format("   reads {}", ports_text(segment.inputs)));
    add(fmt::format("   writes {}", ports_text(segment.outputs)));
    if (timed_rows > 0)
      add(fmt::format("   takes {:.3g} ms at a batch of {}", 1e3 * segment.run_seconds,
                      timed_rows));
    for (const auto& [name, op, module, reason] : segment.operations) {
      if (!segment.compiled)
        add(fmt::format("   {} ({}{}{}): {}", name, op, module.empty() ? "" : " in ", module,
                        reason));
    }
  }
  return text;
}

}  // namespace elf
