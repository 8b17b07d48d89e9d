#pragma once

#include "cli/arguments.h"

// Each command returns the exit status, and throws on bad input. Results go to stdout and progress
// to stderr.
namespace elf::cli {

int analyze_command(Arguments& arguments);
int bench_command(Arguments& arguments);
int check_command(Arguments& arguments);
int games_command(Arguments& arguments);
int gtp_command(Arguments& arguments);
int inspect_command(Arguments& arguments);
int match_command(Arguments& arguments);
int new_game_command(Arguments& arguments);
int perft_command(Arguments& arguments);
int play_command(Arguments& arguments);
int replay_command(Arguments& arguments);
int selfplay_command(Arguments& arguments);
int view_command(Arguments& arguments);

// Replaces this process with the Python trainer.
[[noreturn]] void train_command(std::span<char*> words);

}  // namespace elf::cli
