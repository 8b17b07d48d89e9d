#include "cli/commands.h"
#include "cli/output.h"
#include "elf_core/text.h"
#include "models/model.h"

namespace elf::cli {
namespace {

Json ports_json(const std::vector<Report::Port>& ports) {
  Json list = Json::array();
  for (const auto& [name, type, batch_axis, shared] : ports) {
    list.push_back(
        {{"name", name}, {"type", type}, {"batch_axis", batch_axis}, {"shared", shared}});
  }
  return list;
}

Json segment_json(const Report::Segment& segment) {
  Json operations = Json::array();
  for (const auto& [name, op, module, reason] : segment.operations) {
    operations.push_back({{"name", name}, {"op", op}, {"module", module}, {"reason", reason}});
  }
  return {{"compiled", segment.compiled},
          {"operations", operations},
          {"inputs", ports_json(segment.inputs)},
          {"outputs", ports_json(segment.outputs)},
          {"steps", segment.steps},
          {"batch_sizes", segment.batch_sizes},
          {"weight_bytes", segment.weight_bytes},
          {"scratch_bytes", segment.scratch_bytes},
          {"compile_seconds", segment.compile_seconds},
          {"run_seconds", segment.run_seconds}};
}

}  // namespace

int inspect_command(Arguments& arguments) {
  std::string path;
  std::string dump;
  bool strict = false;
  std::int64_t rows = 64;
  arguments.required("FILE", path, "A model file");
  arguments.option("--batch-size", rows, "Time the segments on so many rows; 0 times nothing");
  arguments.option("--dump", dump, "A new folder for the graph after each stage of the compiler");
  arguments.flag("--strict", strict, "Fail if anything is left to LibTorch");
  arguments.device();
  if (!arguments.parse()) return 0;

  const auto model =
      Model::load(path, {.strict = strict, .dump = dump, .placement = arguments.placement()});
  const Report report = model->report(rows);
  const std::string& game = model->file().game;
  if (!arguments.json()) {
    if (!game.empty()) print_line(fmt::format("A model for {}.", printable(game)));
    print_line(report.text());
    return 0;
  }
  Json segments = Json::array();
  for (const Report::Segment& segment : report.segments) segments.push_back(segment_json(segment));
  const Json result = {{"game", game},
                       {"compiled_share", report.compiled_share()},
                       {"compile_seconds", report.compile_seconds},
                       {"check", report.check},
                       {"batch_size", rows},
                       {"segments", segments}};
  print_line(json_text(result));
  return 0;
}

}  // namespace elf::cli
