#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collectors/context.h"
#include "elf_core/registry.h"

namespace elf {

// A channel whose rows are frames of games. A frame is one decision of one player or, after an
// episode's end, the player's last view, whose action is ignored. FramePlan lists the keys.
//
// With replies, a row is sent for each frame, behind the `history` - 1 frames before it in the same
// episode. Without, a row is the next `history` frames of one player, across episodes. A frame
// that does not exist is zeros, with `step` -1.
struct GameChannel {
  std::string name;
  int batch_size = 1;
  // By default the observations, and `legal` if the game has masks. A history adds `step`.
  std::vector<std::string> inputs{};
  // `action` and `real_action` need only their names. Any other becomes a key of the frame, and
  // one named `next_X` is the next frame's `X`, which is zeros as an episode starts.
  std::vector<TensorSpec> replies{};
  int history = 1;
  int overlap = 0;  // Without replies: the frames that a row shares with the one before.
  PlayerSet players = ~PlayerSet{0};
  // Without replies: the games pause after giving a row for each player, until those are given
  // back. With a batch that size, they play only between two batches.
  bool lockstep = false;
  Seconds timeout{};
  int collectors = 0;
  Server server{};
};

struct GameRun {
  int games = 1;
  std::uint64_t seed = 0;
  int episodes = 0;  // For each game. Zero means no end.
  int threads = 0;
  std::vector<Device> devices = {Device{}};
};

// Starts the games. Every player must get its action from exactly one channel. What a game sees
// depends only on the seed, its number and the replies that it gets.
std::unique_ptr<Context> start_games(const GameType& type, const std::vector<GameChannel>& channels,
                                     const GameRun& run);

}  // namespace elf
