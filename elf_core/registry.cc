#include "elf_core/registry.h"

#include <mutex>
#include <utility>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {
namespace {

struct Registry {
  std::recursive_mutex mutex;
  std::vector<GameEntry> entries;  // Sorted by name.
};

Registry& registry() {
  static Registry instance;
  return instance;
}

// What `elf.Game` hands to Python.
bool is_python_prefix(std::string_view name) {
  return name == "gym" || name == "atari" || name == "pettingzoo";
}

GameEntry find_game(std::string_view description) {
  const std::string name = lower_case(trim(description.substr(0, description.find(':'))));
  require(!is_python_prefix(name),
          "{}: games run in Python, so only `elf train` and scripts have them", name);
  std::vector<std::string> names;
  for (GameEntry& entry : registered_games()) {
    if (entry.name == name) return std::move(entry);
    names.push_back(entry.name);
  }
  fail("unknown game '{:.80}' (games: {}); a game of your own needs its plug-in", name,
       comma_list(names));
}

Options options_of(std::string_view description) {
  const std::size_t colon = description.find(':');
  return Options(colon == std::string_view::npos ? "" : description.substr(colon + 1));
}

}  // namespace

void check_new_name(const std::string& name) {
  require(!name.empty() && name.size() <= 64 &&
              name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos,
          "a game's name is up to 64 lower-case letters, digits and '_', which '{:.80}' is not",
          name);
  const auto games = registered_games();
  require(std::ranges::count(games, name, &GameEntry::name) == 0 && !is_python_prefix(name),
          "a game named '{}' is already registered", name);
}

void register_games(const std::vector<GameEntry>& entries) {
  const std::scoped_lock lock(registry().mutex);
  for (const GameEntry& entry : entries) {
    check_new_name(entry.name);
    require(std::ranges::count(entries, entry.name, &GameEntry::name) == 1,
            "two games are named '{}'", entry.name);
  }
  registry().entries.insert(registry().entries.end(), entries.begin(), entries.end());
  std::ranges::sort(registry().entries, {}, &GameEntry::name);
}

std::vector<GameEntry> registered_games() {
  const std::scoped_lock lock(registry().mutex);
  return registry().entries;
}

GameType::GameType(std::string_view description)
    : GameType{find_game(description), options_of(description)} {}

GameType::GameType(GameEntry entry, Options options)
    : entry_(std::move(entry)), options_(options), name_(entry_.name) {
  try {
    const std::unique_ptr<Game> game = entry_.create(options);
    spec_ = game->spec();
    spec_.masked = spec_.masked || entry_.masked;
    searchable_ = dynamic_cast<TurnGame*>(game.get()) != nullptr && spec_.players <= 2;
    options.check_all_known();
    check_spec(spec_);
    require(dynamic_cast<TurnGame*>(game.get()) == nullptr || spec_.has_single_choice(),
            "the action of a TurnGame must be a single choice");
  } catch (const Error& error) {
    fail("{}: {}", name_, error.what());
  }
  declared_ = options.declared();
  char separator = ':';
  for (const OptionInfo& option : declared_) {
    if (option.value == option.default_value) continue;
    name_ += fmt::format("{}{}={}", std::exchange(separator, ','), option.name, option.value);
  }
}

bool GameType::shares_models_with(std::string_view name) const {
  const auto essentials = [this](std::string_view text) {
    std::vector<std::string_view> parts = split(text, ":,");
    std::erase_if(parts, [this](std::string_view part) {
      return std::ranges::count(spec_.free_options, part.substr(0, part.find('='))) > 0;
    });
    return parts;
  };
  return essentials(name) == essentials(name_);
}

GameType GameType::for_training() const {
  Options options = options_;
  for (const std::string& setting : spec_.training_options) options.fill_from(Options(setting));
  return {entry_, options};
}

std::unique_ptr<Game> GameType::create(std::uint64_t seed) const {
  Options options = options_;
  std::unique_ptr<Game> game = entry_.create(options);
  game->reset(seed);
  return game;
}

std::unique_ptr<GameSet> GameType::create_set(int count, int threads) const {
  return entry_.create_set(options_, spec_, count, threads);
}

std::unique_ptr<TurnGame> GameType::create_turn_game(std::uint64_t seed) const {
  require(searchable_, "{} is not a turn-based game for one or two players", name_);
  return std::unique_ptr<TurnGame>(static_cast<TurnGame*>(create(seed).release()));
}

}  // namespace elf
