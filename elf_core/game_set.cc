#include "elf_core/game_set.h"

#include "elf_core/error.h"

namespace elf {

void refuse_empty_episode(std::uint64_t seed) {
  fail("the episode with seed {} is over before it starts", seed);
}

}  // namespace elf
