#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <sstream>

#include "elf_core/error.h"
#include "elf_core/plugin.h"
#include "elf_core/text.h"

namespace elf::cli {
namespace {

// Takes a byte order mark, any line ends and letter case, and `_` for `-` in keys.
class ConfigReader final : public CLI::ConfigTOML {
 public:
  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::string text(std::istreambuf_iterator<char>(input), {});
    std::ranges::replace(text, '\r', '\n');
    std::istringstream rest(text.substr(text.starts_with(kByteOrderMark) ? 3 : 0));
    std::vector<CLI::ConfigItem> items = CLI::ConfigTOML::from_config(rest);
    for (CLI::ConfigItem& item : items) {
      item.name = lower_case(item.name);
      std::ranges::replace(item.name, '_', '-');
    }
    return items;
  }
};

// CLI11 would read 010 as octal, and -1 as the largest unsigned number.
template <class T>
CLI::Option* add(CLI::App& app, const std::string& name, T& target, const std::string& help) {
  if constexpr (std::is_same_v<T, std::string>) {
    return app.add_option(name, target, help);
  } else {
    const auto assign = [name, &target](const std::string& text) {
      require(parse_number(text, target), "{} cannot be '{}'", name, text);
    };
    return app.add_option_function<std::string>(name, assign, help)->type_name("NUMBER");
  }
}

}  // namespace

Arguments::Arguments(const std::string& command, const std::string& summary, std::span<char*> words)
    : app_(std::make_unique<CLI::App>(summary, "elf " + command)), words_(words) {
  app_->add_flag("--json", json_, "Print the result as JSON");
  app_->add_option("--plugin", plugins_, "A shared library of games to load; may be repeated")
      ->allow_extra_args(false);
  app_->set_config("--config", "", "A TOML file of options, which the command line overrides");
  app_->config_formatter(std::make_shared<ConfigReader>());
  app_->allow_config_extras(CLI::config_extras_mode::error);
}

Arguments::~Arguments() = default;

template <class T>
void Arguments::option(const std::string& name, T& target, const std::string& help) {
  add(*app_, name, target, help)->default_str(fmt::to_string(target));
}

template <class T>
void Arguments::required(const std::string& name, T& target, const std::string& help) {
  add(*app_, name, target, help)->required();
}

template void Arguments::option(const std::string&, std::string&, const std::string&);
template void Arguments::option(const std::string&, int&, const std::string&);
template void Arguments::option(const std::string&, std::int64_t&, const std::string&);
template void Arguments::option(const std::string&, std::uint64_t&, const std::string&);
template void Arguments::option(const std::string&, float&, const std::string&);
template void Arguments::required(const std::string&, std::string&, const std::string&);
template void Arguments::required(const std::string&, int&, const std::string&);

void Arguments::flag(const std::string& name, bool& target, const std::string& help) {
  app_->add_flag(name, target, help);
}

void Arguments::game(std::string& target) {
  required("GAME", target, "NAME or NAME:key=value,...; see `elf games`");
}

void Arguments::model(std::string& target) {
  required("--model", target, "A model file, or `uniform` for even priors and value 0");
}

void Arguments::search(int& simulations, std::uint64_t& seed, SearchOptions& search,
                       RunOptions& run) {
  option("--simulations", simulations, "For each move");
  app_->add_option_function<std::string>(
          "--root", [&search](const std::string& name) { search.rule = parse_rule(name); },
          "How moves are chosen at the root: puct or gumbel")
      ->default_str(search.rule == Rule::kPuct ? "puct" : "gumbel");
  searching(seed, search, run);
}

void Arguments::searching(std::uint64_t& seed, SearchOptions& search, RunOptions& run) {
  option("--seed", seed, "The source of all chance");
  option("--exploration", search.exploration, "PUCT's constant");
  option("--threads", run.threads, "0 means every CPU that the process may use");
  option("--batch-size", run.batch_size,
         "The most leaves that are evaluated at once. 0 means what suits the device");
  option("--cache-megabytes", run.cache_megabytes, "The size of each model's evaluation cache");
  device();
}

void Arguments::device() {
  option("--device", devices_, "Where models run: cpu, cuda, or several such as cuda:0,cuda:1");
  option("--precision", precision_, "On a GPU: float16, bfloat16 or float32");
}

bool Arguments::parse() {
  try {
    app_->parse(std::vector<std::string>(words_.rbegin(), words_.rend()));
    for (const std::string& plugin : plugins_) load_plugin(plugin);
    placement_ = Placement::parse(devices_, precision_);
    return true;
  } catch (const CLI::CallForHelp&) {
    std::cout << app_->help();
    return false;
  } catch (const CLI::ParseError& error) {
    fail("{}; see `{} --help`", error.what(), app_->get_name());
  }
}

}  // namespace elf::cli
