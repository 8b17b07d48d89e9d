#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "elf_core/registry.h"

namespace elf {

// The names of a turn-based game's moves, and the reading of positions written in them.
class Notation {
 public:
  explicit Notation(const GameType& type);

  const std::string& name(int move) const { return names_[move]; }
  const std::vector<std::string>& all_names() const { return names_; }
  // Letter case is ignored. Throws if no move has the name.
  int move(std::string_view name) const;
  std::vector<std::string> names(std::span<const int> moves) const;

  // Plays the moves in `text`, which stand apart or, where every name is one character, may also
  // run together. Letter case is ignored. Throws at the first unknown or illegal move.
  void play(std::string_view text, TurnGame& game) const;

 private:
  std::vector<std::string> names_;
  std::map<std::string, int> moves_;  // By lower-case name.
  bool single_characters_ = true;
};

}  // namespace elf
