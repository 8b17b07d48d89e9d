#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "games/go/record.h"

namespace elf::go {

inline constexpr std::size_t kMaxSgfBytes = 64 << 20;

// The games of an SGF collection; there is at least one. An error starts with "LINE:COLUMN:".
std::vector<Record> parse_sgf(std::string_view text);
// The first from that offset on.
Record parse_sgf_game(std::string_view text, std::size_t offset);
// An error starts with the path.
std::string read_sgf_text(const std::filesystem::path& path);
std::vector<Record> read_sgf(const std::filesystem::path& path);
// The others are not parsed, so neither their number nor their faults matter.
Record read_first_game(const std::filesystem::path& path);
bool has_sgf_suffix(std::string_view name);

std::string sgf_text(const Record& record);

}  // namespace elf::go
