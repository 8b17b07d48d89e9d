#pragma once

#include "games/minirts/kinds.h"
#include "games/rts/view.h"

namespace elf::rts::mini {

enum Strategy : std::uint8_t {
  kWait,
  kBuildWorker,
  kBuildBarracks,
  kBuildMelee,
  kBuildRanged,
  kAttack,
  kAttackInRange,
  kHitAndRun,
  kDefend,
  kStrategies,
};

// Gives a side's units their orders for a set of strategies, which has a bit for each.
void carry_out(World& world, const View& view, unsigned strategies);

// The sets that the two scripts raise.
unsigned simple_script(const World& world, const View& view);
unsigned hit_and_run_script(const World& world, const View& view);

// The oldest enemy in sight that is no deposit, or kNobody.
UnitIndex first_enemy_in_sight(const World& world, const View& view);

}  // namespace elf::rts::mini
