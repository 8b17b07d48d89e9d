#pragma once

#include <filesystem>
#include <functional>
#include <streambuf>
#include <string>

#include "selfplay/transcript.h"

namespace elf {

// Reads up to LF, CRLF or CR. Returns false if the file ends first, or the line exceeds `most`.
bool read_whole_line(std::streambuf& file, std::string& line, std::size_t most = std::string::npos);

// Reads one line.
Transcript parse_record(std::string_view line);

// Calls `visit` on each record of a file that a RecordWriter wrote. Any error, also one from
// `visit`, names the line. A last line that a crash has cut off is left out, and the result then
// says so; otherwise it is empty.
[[nodiscard]] std::string read_records(const std::filesystem::path& path,
                                       const std::function<void(Transcript)>& visit);

}  // namespace elf
