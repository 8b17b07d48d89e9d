#pragma once

#include "cli/viewer/session.h"

namespace elf::cli::viewer {

// Plays on stdin and stdout, until the input ends or says `quit`. A game that is only watched is
// printed to its end.
void play_in_terminal(Session& session);

}  // namespace elf::cli::viewer
