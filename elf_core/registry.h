#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "elf_core/game_set.h"
#include "elf_core/options.h"
#include "elf_core/turn_game.h"

namespace elf {

inline constexpr int kMaxGames = 1 << 24;

struct GameEntry {
  std::string name;
  std::string summary{};
  std::function<std::unique_ptr<Game>(Options&)> create;
  std::function<std::unique_ptr<GameSet>(const Options&, const GameSpec&, int count, int threads)>
      create_set;
  bool masked = false;
  bool own_threads = false;  // Whether a set shares its steps between `threads` by itself.
};

// Throws if a game cannot have this name, or another has it.
void check_new_name(const std::string& name);
// All or, if a name is unfit, none.
void register_games(const std::vector<GameEntry>& entries);
std::vector<GameEntry> registered_games();

template <class T>
GameEntry game_entry(std::string name, std::string summary) {
  const auto create_set = [](const Options& settled, const GameSpec& spec, int count, int) {
    return std::make_unique<GameSetOf<T>>(spec, count, [&](std::optional<T>& game) {
      Options options = settled;
      game.emplace(options);
    });
  };
  return {std::move(name), std::move(summary),
          [](Options& options) { return std::make_unique<T>(options); }, create_set,
          kHasMasks<T> && !requires { T::kSpecDeclaresMasks; }};
}

// Every library with a Registration holds this text, which is read before any of its code runs. The
// number rises with each change to the installed headers that a compiled plug-in could notice.
inline constexpr std::string_view kInterfaceMark = "elf-rl plug-in interface 3";

// Registers the game, or hands it to the plug-in loader if that is at work.
void announce_game(GameEntry entry, std::string_view interface_mark);

// A constant of this type in a game's file registers the game when its library is loaded.
template <class T>
struct Registration {
  Registration(const char* name, const char* summary) noexcept {
    announce_game(game_entry<T>(name, summary), kInterfaceMark);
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
  // Whether the variant of that name differs from this one in free options at most.
  bool shares_models_with(std::string_view name) const;
  // With the spec's training options, except those that are set already.
  GameType for_training() const;
  const GameSpec& spec() const { return spec_; }
  const std::vector<OptionInfo>& options() const { return declared_; }

  std::unique_ptr<Game> create(std::uint64_t seed = 0) const;
  std::unique_ptr<GameSet> create_set(int count, int threads = 1) const;
  bool own_threads() const { return entry_.own_threads; }
  // Whether it is a TurnGame, for one or two players.
  bool searchable() const { return searchable_; }
  // Throws unless it is searchable.
  std::unique_ptr<TurnGame> create_turn_game(std::uint64_t seed = 0) const;

 private:
  GameEntry entry_;
  Options options_;
  std::vector<OptionInfo> declared_;
  std::string name_;
  GameSpec spec_;
  bool searchable_ = false;
};

}  // namespace elf
