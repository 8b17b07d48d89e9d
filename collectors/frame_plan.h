#pragma once

#include <utility>
#include <vector>

#include "collectors/game_context.h"

namespace elf {

// The keys of a frame, and which of them each channel reads and writes. Construction checks that
// the channels fit the game.
struct FramePlan {
  // The observations follow these, and then the channels' own replies.
  enum Key : std::uint8_t {
    kLegal,
    kReward,  // Since the player's last frame.
    kTerminated,
    kTruncated,
    kStep,  // Counts the player's frames in this episode, from 0.
    kEpisodeReturn,
    kGame,
    kPlayer,
    kSeed,   // Of the episode.
    kNoise,  // Random bits that follow from the seed, the player and the step.
    kAction,
    kRealAction,
    kObservations,
  };

  struct Route {
    int channel;
    std::vector<int> inputs;
    std::vector<int> replies;
    int history;
    int overlap;
    PlayerSet players;
    bool lockstep;

    bool decides() const { return !replies.empty(); }
  };

  FramePlan(const GameSpec& spec, const std::vector<GameChannel>& game_channels);

  int players;
  bool masked;
  ActionSpace space;
  std::vector<TensorSpec> keys;
  std::vector<bool> replied;                 // By key.
  std::vector<std::pair<int, int>> carried;  // From `next_X` to `X`.
  bool needs_noise = false;

  int depth = 0;                          // The frames of each seat that the history keeps.
  std::vector<TensorSpec> recorded_keys;  // Like `keys`, but empty where no history is read.

  std::vector<Channel> channels;
  std::vector<Route> routes;  // In the order in which a frame takes them: deciding ones first.

 private:
  int find(const std::string& name) const;
  int add_key(TensorSpec spec, bool is_reply);
  int reply_key(const TensorSpec& reply);
  void add_inputs(const GameChannel& channel, int observations, Route& route);
  void check_each_player_is_answered() const;
};

}  // namespace elf
