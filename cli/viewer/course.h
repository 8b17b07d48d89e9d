#pragma once

#include <map>

#include "games/go/record.h"
#include "selfplay/thought.h"
#include "selfplay/transcript.h"

namespace elf::cli::viewer {

using Thoughts = std::map<int, Thought>;  // By player.

// Keeps the few options that the player liked best, in that order.
Thought abridged(Thought thought);

// One game, as far as it has gone, and a cursor that can be put after any of its steps.
class Course {
 public:
  struct Step {
    std::string move{};                 // As in a record.
    Thoughts thoughts{};                // On the position before it.
    std::vector<std::string> labels{};  // By player. Empty for one who did not act.
    std::string comment{};
  };

  // One of the numbers that make up an action.
  struct Slot {
    const ActionSpec* part;
    std::vector<int> legal{};  // None for a real number.
  };

  Course(GameType type, std::uint64_t seed);
  // A record that does not play back is kept as far as it does, with a notice.
  explicit Course(const Transcript& transcript);
  explicit Course(const go::Record& record);

  const GameType& type() const { return type_; }
  std::uint64_t seed() const { return seed_; }
  const std::vector<Step>& steps() const { return steps_; }
  int length() const { return static_cast<int>(steps_.size()); }
  const std::string& side(int player) const { return sides_[player]; }

  // Goes on from the cursor if that lies before, and otherwise from the start.
  const Game& go_to(int step, const std::function<void()>& on_tick = [] {});
  // The game's own text or, if it has none, what the viewer observes.
  std::string text(int viewer) const;
  const std::vector<double>& returns() const { return playback_.returns(); }

  // A choice of an action's part, as people name it. By default that of the only part.
  std::string label(int choice, const ActionSpec* part = nullptr) const;
  // What an acting player may do after the last step: the choices, and then the numbers.
  std::vector<Slot> slots(int player);
  // Turns such labels and numbers, between commas, into a record's form. Throws unless it is legal.
  std::string read_action(int player, std::string_view text);

  void append(Step step);
  void resign(int player);
  // Keeps that many steps.
  void cut(int length);
  void restart(std::uint64_t seed);

  std::vector<std::string> players;  // Their names, which may be empty.
  std::string comment;               // On the start.
  std::string result;                // Empty while the game goes on.
  std::string notice;                // What has gone wrong.

 private:
  static constexpr int kNowhere = std::numeric_limits<int>::max();

  void edit(const go::Record::Step& step);
  std::string describe(const Action& action) const;
  std::string outcome() const;

  GameType type_;
  std::uint64_t seed_;
  Playback playback_;
  std::vector<const ActionSpec*> parts_;  // By slot.
  std::vector<std::string> sides_;
  std::vector<Step> steps_;
  // An SGF game may break the rules, so its steps are made as edits of the position.
  std::vector<go::Record::Step> first_edits_;
  std::vector<go::Record::Step> edits_;
  int cursor_ = kNowhere;
};

}  // namespace elf::cli::viewer
