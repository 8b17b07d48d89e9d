#include "elf_core/options.h"

#include <algorithm>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {

Options::Options(std::string_view text) {
  for (const std::string_view setting : split(text, ",")) {
    const std::size_t equals = setting.find('=');
    require(equals != std::string_view::npos, "option '{:.60}' is not of the form key=value",
            setting);
    const std::string key = lower_case(trim(setting.substr(0, equals)));
    const bool is_new = given_.emplace(key, trim(setting.substr(equals + 1))).second;
    require(is_new, "option '{:.60}' is given twice", key);
  }
}

template <class T>
T Options::number(const std::string& name, T default_value, T low, T high, std::string_view help) {
  T value = default_value;
  if (const auto found = given_.find(name); found != given_.end()) {
    const std::string& text = found->second;
    const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
    require(parse_number(text.substr(has_plus ? 1 : 0), value) && value >= low && value <= high,
            "option '{}' must be {} from {} to {}, not '{:.60}'", name,
            std::is_integral_v<T> ? "a whole number" : "a number", low, high, text);
  }
  declared_.push_back({name, fmt::to_string(value), fmt::to_string(default_value),
                       fmt::format("{} ({} to {})", help, low, high)});
  return value;
}

int Options::integer(const std::string& name, int default_value, int low, int high,
                     std::string_view help) {
  return number(name, default_value, low, high, help);
}

double Options::real(const std::string& name, double default_value, double low, double high,
                     std::string_view help) {
  return number(name, default_value, low, high, help);
}

bool Options::flag(const std::string& name, bool default_value, std::string_view help) {
  if (const auto found = given_.find(name); found != given_.end()) {
    const std::string word = lower_case(found->second);
    if (word == "true" || word == "1") found->second = "on";
    if (word == "false" || word == "0") found->second = "off";
  }
  const std::vector<std::string> words = {default_value ? "on" : "off",
                                          default_value ? "off" : "on"};
  return words[choice(name, words, help)] == "on";
}

int Options::choice(const std::string& name, const std::vector<std::string>& words,
                    std::string_view help) {
  const auto found = given_.find(name);
  const std::string word = found == given_.end() ? words.at(0) : lower_case(found->second);
  const auto chosen = std::ranges::find(words, word);
  const std::string list = comma_list(words);
  require(chosen != words.end(), "option '{}' must be one of {}, not '{:.60}'", name, list, word);
  declared_.push_back({name, word, words[0], fmt::format("{} ({})", help, list)});
  return static_cast<int>(chosen - words.begin());
}

void Options::check_all_known() const {
  std::vector<std::string> names(declared_.size());
  std::ranges::transform(declared_, names.begin(), &OptionInfo::name);
  for (const auto& [key, value] : given_) {
    require(std::ranges::count(names, key) > 0, "unknown option '{:.60}' (options: {})", key,
            names.empty() ? "none" : comma_list(names));
  }
}

}  // namespace elf
