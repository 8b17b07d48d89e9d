#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "selfplay/transcript.h"

namespace elf {

inline constexpr std::size_t kMaxRecordKibibytes = 16 << 10;

// Reads one line.
Transcript parse_record(std::string_view line);

// Calls `visit` on each record of a file that a RecordWriter wrote. Any error, also one from
// `visit`, names the line. A last line that a crash has cut off is left out, and the result then
// says so; otherwise it is empty.
[[nodiscard]] std::string read_records(const std::filesystem::path& path,
                                       const std::function<void(Transcript)>& visit);

}  // namespace elf
