#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "elf_core/notation.h"

namespace elf {

// An episode of any game, as its seed and what was decided.
struct Transcript {
  // What the search of self-play made of a position, for the player to move.
  struct Note {
    double value = 0;
    std::map<std::string, double> policy{};
  };

  std::string game;
  std::int64_t number = 0;
  std::uint64_t seed = 0;
  std::vector<std::string> moves{};  // One for each step.
  std::vector<double> returns{};
  std::vector<std::string> players{};  // Their names, if those are known.
  std::vector<Note> notes{};           // For the last moves.
};

// A step of a game without turns, such as "3/" or "1,0.5/2,-1": each player's choices and numbers,
// and nothing for one who does not act.
std::string step_text(const Game& game, std::span<const Action> actions);

// A game that is played from the text of its moves. It refuses what the game would not take.
class Playback {
 public:
  Playback(const GameType& type, std::uint64_t seed);

  void restart(std::uint64_t seed);
  Game& game() { return *game_; }
  const Game& game() const { return *game_; }
  bool over() const { return game_->status() != Status::kRunning; }
  const std::vector<double>& returns() const { return returns_; }
  // Of a turn-based game.
  const std::optional<Notation>& notation() const { return notation_; }

  // The actions for the next step. These two fill them in: one acting player's, or all.
  JointAction& joint() { return joint_; }
  void read_action(int player, std::string_view text);
  void read_step(std::string_view text);
  std::string step_text() const;

  void step(const std::function<void()>& on_tick = [] {});
  // Throws unless the game has ended with these returns, or may have been resigned.
  void require_end(const std::vector<double>& returns) const;

 private:
  GameSpec spec_;
  ActionSpace space_;
  JointAction joint_;
  std::vector<std::uint8_t> legal_;
  std::optional<Notation> notation_;
  std::unique_ptr<Game> game_;
  std::vector<double> returns_;
};

// Plays it again, and shows `watch` the game at the start and after each step. Throws at a move
// that cannot be made, and if the returns come out otherwise.
void replay(const Transcript& transcript, const std::function<void(const Game&, int step)>& watch);

}  // namespace elf
