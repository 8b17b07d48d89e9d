#pragma once

#include <fmt/format.h>

#include <charconv>
#include <string>
#include <string_view>
#include <vector>

namespace elf {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string lower_case(std::string_view text);
// With a question mark for each control character, which could break a line or steer a terminal.
std::string printable(std::string text);
std::string_view trim(std::string_view text);

// The trimmed, non-empty pieces between any of the `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// Returns whether all of `text` is a decimal number that fits in `value`.
template <class T>
bool parse_number(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end();
}

// The items, separated by commas.
template <class Range>
std::string comma_list(const Range& items) {
  std::string list;
  for (const auto& item : items) list += (list.empty() ? "" : ", ") + fmt::to_string(item);
  return list;
}

}  // namespace elf
