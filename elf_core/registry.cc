#include "elf_core/registry.h"

#include <mutex>
#include <utility>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<GameEntry> entries;  // Sorted by name.
};

Registry& registry() {
  static Registry instance;
  return instance;
}

GameEntry find_game(std::string_view description) {
  const std::string name = lower_case(trim(description.substr(0, description.find(':'))));
  std::vector<std::string> names;
  for (GameEntry& entry : registered_games()) {
    if (entry.name == name) return std::move(entry);
    names.push_back(entry.name);
  }
  fail("unknown game '{}' (games: {})", name, comma_list(names));
}

Options options_of(std::string_view description) {
  const std::size_t colon = description.find(':');
  return Options(colon == std::string_view::npos ? "" : description.substr(colon + 1));
}

}  // namespace

void register_game(GameEntry entry) {
  const std::scoped_lock lock(registry().mutex);
  auto& entries = registry().entries;
  const auto place = std::ranges::lower_bound(entries, entry.name, {}, &GameEntry::name);
  require(place == entries.end() || place->name != entry.name,
          "a game named '{}' is already registered", entry.name);
  entries.insert(place, std::move(entry));
}

std::vector<GameEntry> registered_games() {
  const std::scoped_lock lock(registry().mutex);
  return registry().entries;
}

GameType::GameType(std::string_view description)
    : GameType(find_game(description), options_of(description)) {}

GameType::GameType(GameEntry entry, Options options)
    : entry_(std::move(entry)), options_(options), name_(entry_.name) {
  try {
    const std::unique_ptr<Game> game = entry_.create(options);
    spec_ = game->spec();
    spec_.masked = spec_.masked || entry_.masked;
    searchable_ = dynamic_cast<TurnGame*>(game.get()) != nullptr && spec_.players <= 2;
    options.check_all_known();
    require_range("the number of players", spec_.players, 1, kMaxPlayers);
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

std::unique_ptr<Game> GameType::create(std::uint64_t seed) const {
  Options options = options_;
  std::unique_ptr<Game> game = entry_.create(options);
  game->reset(seed);
  return game;
}

std::unique_ptr<GameSet> GameType::create_set(int count) const {
  return entry_.create_set(options_, spec_, count);
}

std::unique_ptr<TurnGame> GameType::create_turn_game(std::uint64_t seed) const {
  require(searchable_, "{} is not a turn-based game for one or two players", name_);
  return std::unique_ptr<TurnGame>(static_cast<TurnGame*>(create(seed).release()));
}

}  // namespace elf
