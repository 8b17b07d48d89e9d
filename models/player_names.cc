#include "models/player_names.h"

#include <algorithm>

#include "elf_core/error.h"
#include "elf_core/text.h"
#include "models/game_model.h"

namespace elf {
namespace {

std::vector<std::string> scripts_of(const GameType& type) {
  std::vector<std::string> scripts = type.spec().scripts;
  scripts.emplace_back("random");
  return scripts;
}

}  // namespace

bool is_script(const GameType& type, const std::string& word) {
  return std::ranges::count(scripts_of(type), word) > 0;
}

std::shared_ptr<const Model> load_player(const GameType& type, const std::string& path,
                                         std::string_view other_players,
                                         const Placement& placement) {
  require(std::filesystem::exists(path), "'{}' is no model file, nor one of {}, {}", path,
          comma_list(scripts_of(type)), other_players);
  std::shared_ptr<const Model> model = Model::load(path, {.placement = placement});
  try {
    const GameModel fitted(type, model);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
  return model;
}

}  // namespace elf
