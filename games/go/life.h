#pragma once

#include <array>
#include <cstdint>

#include "elf_core/random.h"
#include "games/go/position.h"

namespace elf::go {

enum class Life : std::uint8_t { kNoStone, kAlive, kDead, kSeki };

// Whether a legal move is worth trying at the end of a game: it neither fills an eye of its own,
// nor gives stones away, except in a shape that kills.
bool is_sensible(const Board& board, Move move);

// Plays sensible moves at random, until both pass.
void play_out(Position& position, Rng& rng);

// The fate of each stone, by point, over playouts of sensible moves. It needs no model, and is
// meant for a finished game, whose borders are closed.
std::array<Life, kPoints> judge_life(const Position& position);

// Black's lead once the dead stones are taken off.
float final_score(const Position& position);

}  // namespace elf::go
