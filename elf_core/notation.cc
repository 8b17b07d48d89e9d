#include "elf_core/notation.h"

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {

Notation::Notation(const GameType& type) {
  const auto game = type.create_turn_game();
  for (int move = 0; move < type.spec().mask_size(); ++move) {
    const std::string& name = names_.emplace_back(game->move_name(move));
    require(moves_.emplace(lower_case(name), move).second, "{} has two moves named '{}'",
            type.name(), name);
    single_characters_ = single_characters_ && name.size() == 1;
  }
}

std::vector<std::string> Notation::names(std::span<const int> moves) const {
  std::vector<std::string> result;
  for (const int move : moves) result.push_back(name(move));
  return result;
}

int Notation::move(std::string_view name) const {
  const auto found = moves_.find(lower_case(name));
  require(found != moves_.end(), "it is not a move of this game");
  return found->second;
}

void Notation::play(std::string_view text, TurnGame& game) const {
  int number = 0;
  for (const std::string_view word : split(text, " \t")) {
    const std::size_t length = single_characters_ ? 1 : word.size();
    for (std::size_t start = 0; start < word.size(); start += length) {
      const std::string_view name = word.substr(start, length);
      const auto found = moves_.find(lower_case(name));
      ++number;
      require(found != moves_.end(), "move {}, in '{:.60}', is not a move of this game ({} to {})",
              number, word, names_.front(), names_.back());
      require(!game.over(), "move {}, '{}', is illegal: the game is over", number, name);
      require(std::ranges::count(game.legal_moves(), found->second) > 0,
              "move {}, '{}', is illegal", number, name);
      game.play(found->second);
    }
  }
}

}  // namespace elf
