#include "selfplay/record_reader.h"

#include <fstream>

#include "elf_core/error.h"
#include "selfplay/json.h"
#include "selfplay/lines.h"
#include "selfplay/record_writer.h"

namespace elf {

Transcript parse_record(std::string_view line) {
  try {
    const auto record = parse_json(line);
    const int version = record.at("version");
    require(version == RecordWriter::kVersion, "the record has format version {}; elf reads {}",
            version, RecordWriter::kVersion);
    Transcript transcript{
        record.at("game"),    record.at("number"),
        record.at("seed"),    record.at("moves"),
        record.at("returns"), record.value("players", std::vector<std::string>())};
    for (const double value : record.value("values", std::vector<double>())) {
      const auto& policy = record.at("policies").at(transcript.notes.size());
      Transcript::Note& note = transcript.notes.emplace_back(Transcript::Note{value});
      if (!policy.is_null()) policy.get_to(note.policy);
    }
    return transcript;
  } catch (const Json::exception& error) {
    fail("this is no game record: {:.200}", error.what());
  }
}

std::string read_records(const std::filesystem::path& path,
                         const std::function<void(Transcript)>& visit) {
  std::ifstream file(path, std::ios::binary);
  require(file.good() && !std::filesystem::is_directory(path), "cannot read {}", path.string());
  std::string line;
  bool whole = true;
  bool has_record = false;
  for (std::int64_t number = 1; whole; ++number) {
    try {
      whole = read_line(*file.rdbuf(), line, kMaxRecordKibibytes);
      if (line.empty()) continue;
      if (!whole && has_record && !Json::accept(line)) {
        return fmt::format("{}:{}: the last line is cut off, and is left out", path.string(),
                           number);
      }
      visit(parse_record(line));
    } catch (const Error& error) {
      fail("{}:{}: {}", path.string(), number, error.what());
    }
    has_record = true;
  }
  return {};
}

}  // namespace elf
