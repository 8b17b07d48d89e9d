#include "elf_core/perft.h"

#include "elf_core/error.h"

namespace elf {
namespace {

struct Ply {
  std::unique_ptr<TurnGame> game;
  std::vector<int> moves;
};

std::uint64_t count(std::span<Ply> plies) {
  auto& [game, moves] = plies.front();
  if (game->over()) return 0;
  moves.clear();
  game->add_legal_moves(moves);
  if (plies.size() == 1) return moves.size();
  std::uint64_t nodes = 0;
  for (const int move : moves) {
    plies[1].game->copy_from(*game);
    plies[1].game->play(move);
    nodes += count(plies.subspan(1));
  }
  return nodes;
}

}  // namespace

std::uint64_t perft(const GameType& type, int depth) {
  require_range("the depth", depth, 0, type.spec().max_steps);
  std::vector<Ply> plies(depth);
  for (Ply& ply : plies) ply.game = type.create_turn_game();
  return depth == 0 ? 1 : count(plies);
}

}  // namespace elf
