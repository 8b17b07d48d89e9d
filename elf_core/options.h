#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace elf {

struct OptionInfo {
  std::string name;
  std::string value;
  std::string default_value;
  std::string help;
};

// The `key=value,...` settings of a game. Reading an option declares it, so its default, its range
// and its help stand in one place: the game's constructor.
class Options {
 public:
  explicit Options(std::string_view text = {});

  int integer(const std::string& name, int default_value, int low, int high, std::string_view help);
  double real(const std::string& name, double default_value, double low, double high,
              std::string_view help);
  // On or off, which may also be written as true or false, and 1 or 0.
  bool flag(const std::string& name, bool default_value, std::string_view help);
  // The index of the chosen word. The first is the default.
  int choice(const std::string& name, const std::vector<std::string>& words, std::string_view help);

  // Takes the settings of `others` for the keys that are not given here.
  void fill_from(Options others) { given_.merge(others.given_); }

  const std::vector<OptionInfo>& declared() const { return declared_; }
  // Throws if a given option was never read.
  void check_all_known() const;

 private:
  template <class T>
  T number(const std::string& name, T default_value, T low, T high, std::string_view help);

  std::map<std::string, std::string> given_;
  std::vector<OptionInfo> declared_;
};

}  // namespace elf
