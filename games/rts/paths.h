#pragma once

#include <bitset>

#include "games/rts/geometry.h"

// Ways from cell to cell, in steps to one of four neighbours.
namespace elf::rts {

using CellSet = std::bitset<kCells>;

// The cells after `start` on a shortest way, or none if there is no way. Of equally short ways it
// takes the straightest. Either end may be blocked. It stops early, once it has taken more than
// `most_detour` steps that an empty map would not need.
FlatList<int, kCells> find_path(const CellSet& blocked, int start, int goal,
                                int most_detour = kCells);

// The cells that are exactly `steps` from the nearest of `sources`.
CellSet cells_at(const CellSet& blocked, const CellSet& sources, int steps);

}  // namespace elf::rts
