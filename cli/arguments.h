#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "models/placement.h"
#include "selfplay/search_run.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace elf::cli {

// The command line of one command. It keeps CLI11, which is slow to compile, in one file.
// Every command gets --json, --plugin, and --config for a TOML file of its options.
class Arguments {
 public:
  Arguments(const std::string& command, const std::string& summary, std::span<char*> words);
  ~Arguments();
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;

  // T is std::string, int, std::int64_t, std::uint64_t or float. The target's value is the default.
  template <class T>
  void option(const std::string& name, T& target, const std::string& help);
  // A name without dashes is positional.
  template <class T>
  void required(const std::string& name, T& target, const std::string& help);

  void flag(const std::string& name, bool& target, const std::string& help);

  void game(std::string& target);
  void model(std::string& target);
  void device();
  // The options of every command that searches, and those with the simulations and the root rule.
  void searching(std::uint64_t& seed, SearchOptions& search, RunOptions& run);
  void search(int& simulations, std::uint64_t& seed, SearchOptions& search, RunOptions& run);

  // Returns false if it printed the help instead.
  bool parse();
  bool json() const { return json_; }
  const Placement& placement() const { return placement_; }

 private:
  std::unique_ptr<CLI::App> app_;
  std::span<char*> words_;
  bool json_ = false;
  std::vector<std::string> plugins_;
  std::string devices_ = "cpu";
  std::string precision_ = "float16";
  Placement placement_;
};

}  // namespace elf::cli
