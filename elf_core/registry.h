#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "elf_core/options.h"
#include "elf_core/turn_game.h"

namespace elf {

struct GameEntry {
  std::string name;
  std::string summary;
  std::function<std::unique_ptr<Game>(Options&)> create;
};

// Throws if the name is taken.
void register_game(GameEntry entry);
std::vector<GameEntry> registered_games();

template <class T>
GameEntry game_entry(std::string name, std::string summary) {
  return {std::move(name), std::move(summary),
          [](Options& options) { return std::make_unique<T>(options); }};
}

// A constant of this type in a game's file registers the game when its library is loaded.
template <class T>
struct Registration {
  Registration(const char* name, const char* summary) noexcept {
    register_game(game_entry<T>(name, summary));
  }
};

// A game with its options settled: the source of its spec and of fresh states.
class GameType {
 public:
  // From `name` or `name:key=value,...`.
  explicit GameType(std::string_view description);
  GameType(GameEntry entry, Options options);

  // One spelling for each variant: options at their defaults are left out.
  const std::string& name() const { return name_; }
  const GameSpec& spec() const { return spec_; }
  const std::vector<OptionInfo>& options() const { return declared_; }

  std::unique_ptr<Game> create(std::uint64_t seed = 0) const;
  // Throws unless the game is a TurnGame.
  std::unique_ptr<TurnGame> create_turn_game(std::uint64_t seed = 0) const;

 private:
  GameEntry entry_;
  Options options_;
  std::vector<OptionInfo> declared_;
  std::string name_;
  GameSpec spec_;
};

}  // namespace elf
