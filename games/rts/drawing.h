#pragma once

#include "elf_core/picture.h"
#include "games/rts/view.h"

// A place on the map is the same place in the picture.
namespace elf::rts {

struct Team {
  const char* name;
  Rgba color;
};

inline constexpr std::array<Team, 2> kTeams = {{{"Blue", 0x3b82f6ff}, {"Red", 0xef5350ff}}};

// The empty map, with its walls.
Picture draw_terrain(const Terrain& terrain);

// What is in sight, and fog over the rest. The first team is that of `first_side`.
void draw_units(const World& world, const View& view, int first_side, Picture& picture);

}  // namespace elf::rts
