#pragma once

#include <array>

#include "cli/viewer/course.h"

namespace elf::cli::viewer {

// A person at a game against an agent: what has happened, and what is due next. The person has one
// seat, or watches a stand-in play it. A call that throws changes nothing.
class Sitting {
 public:
  // Who plays a seat.
  enum Role : std::uint8_t { kOpponent, kStandIn, kPerson };

  struct Wishes {
    int shown = 0;  // The step that the person looks at.
    int ahead = 1;  // How many steps beyond it are played, in a game that is only watched.
    bool hints = false;
    bool ownership = false;
  };

  // What the agents are to do.
  struct Task {
    enum class Kind : std::uint8_t { kNone, kStep, kHint, kOwnership };

    Kind kind = Kind::kNone;
    int step = 0;
    int epoch = 0;

    bool operator==(const Task&) const = default;
  };

  // `names` are the opponent's and the stand-in's.
  Sitting(const GameType& type, std::uint64_t seed, std::array<std::string, 2> names, int seat,
          bool watching);

  // Rises with every change but the adding of a step.
  int epoch() const { return epoch_; }
  int seat() const { return seat_; }
  bool watching() const { return watching_; }
  Role role(int player) const {
    return player != seat_ ? kOpponent : watching_ ? kStandIn : kPerson;
  }
  bool running() const { return course.result.empty() && course.notice.empty(); }
  bool awaits_person();
  bool has_ownership() const;

  // `step` is the number of steps that the person has seen, which must be all.
  void move(int step, std::string_view text);
  // Goes back to the person's last decision.
  void undo();
  // The person takes the next seat.
  void swap_sides();
  // With a new seed.
  void restart();
  // Hands the seat over or takes it back, and drops the steps after `step`.
  void watch(bool watching, int step);

  Task next_task();
  // The person's action in the step that is due, in a record's form.
  const std::string& given() const { return given_; }
  void finish_step(std::string move);
  void finish_hint() { hinted_ = true; }
  void finish_ownership(int step, std::vector<double> owners);
  // Of the step that is shown. Empty until it has been worked out.
  std::span<const double> ownership() const;

  Course course;
  Wishes wishes;
  Thoughts thoughts;  // On the last position.

 private:
  void begin_epoch();

  std::array<std::string, 2> names_;
  int seat_;
  bool watching_;
  int epoch_ = 0;
  std::string given_;
  bool hinted_ = false;
  int owned_step_ = -1;
  std::vector<double> owners_;
};

}  // namespace elf::cli::viewer
