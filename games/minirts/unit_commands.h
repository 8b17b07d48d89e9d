#pragma once

#include <vector>

#include "elf_core/game_spec.h"
#include "games/rts/view.h"

// Commands to single units. Each has four parts, and its cells are those of the player's view.
namespace elf::rts::mini {

std::vector<ActionSpec> command_parts(int commands);
void write_command_mask(const World& world, const View& view, int commands,
                        std::span<std::uint8_t> mask);
void carry_out_commands(World& world, const View& view, std::span<const std::int32_t> choices);

}  // namespace elf::rts::mini
