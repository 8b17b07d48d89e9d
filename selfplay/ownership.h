#pragma once

#include <functional>
#include <vector>

#include "selfplay/agent.h"

namespace elf {

// Who the agent expects to own each point of a game of Go, by rows: from 1, black, to -1. It is the
// mean over playouts, whose first moves are drawn from the agent's network if it has one. The
// result is empty if `stop` says so on the way.
std::vector<double> expected_ownership(const GameType& type, const TurnGame& game,
                                       const Agent& agent, const std::function<bool()>& stop);

}  // namespace elf
