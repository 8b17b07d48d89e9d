#include "cli/viewer/terminal.h"

#include <iostream>

#include "cli/output.h"
#include "elf_core/error.h"
#include "elf_core/text.h"
#include "selfplay/lines.h"

namespace elf::cli::viewer {
namespace {

constexpr std::size_t kMostMovesListed = 30;
constexpr std::size_t kMaxMoveKibibytes = 4;

void print_step(const Course& course, const Course::Step& step) {
  for (int player = 0; player < std::ssize(step.labels); ++player) {
    if (step.labels[player].empty()) continue;
    const auto thought = step.thoughts.find(player);
    fmt::print("{} ({}): {}{}\n", course.side(player), course.players[player], step.labels[player],
               thought == step.thoughts.end()
                   ? ""
                   : fmt::format(", value {:+.2f}", thought->second.value.value_or(0)));
  }
}

void print_offer(Course& course, int player) {
  fmt::print("Your move as {}, or undo, swap, new or quit.\n", course.side(player));
  for (const auto& [part, legal] : course.slots(player)) {
    std::vector<std::string> labels;
    for (const int choice : std::span(legal).first(std::min(legal.size(), kMostMovesListed))) {
      labels.push_back(course.label(choice, part));
    }
    if (legal.size() > kMostMovesListed) labels.back() = "... " + course.label(legal.back(), part);
    if (legal.empty()) labels.push_back(fmt::format("{} to {}", part->low, part->high));
    fmt::print("  {}: {}\n", part->name, comma_list(labels));
  }
}

// Prints what has happened since the step that is shown. Returns whether a person is asked next.
bool print_news(Sitting& sitting) {
  Course& course = sitting.course;
  for (int& shown = sitting.wishes.shown; shown < course.length(); ++shown) {
    print_step(course, course.steps()[shown]);
  }
  course.go_to(course.length());
  fmt::print("{}\n", course.text(sitting.seat()));
  require(course.notice.empty(), "{}", course.notice);
  if (sitting.awaits_person()) print_offer(course, sitting.seat());
  if (!course.result.empty()) {
    fmt::print("{}.{}\n", course.result, sitting.watching() ? "" : " Now undo, new or quit.");
  }
  return !sitting.watching();
}

void obey(Sitting& sitting, const std::string& line) {
  if (line == "undo") {
    sitting.undo();
  } else if (line == "swap") {
    sitting.swap_sides();
  } else if (line == "new") {
    sitting.restart();
  } else {
    sitting.move(sitting.course.length(), line);
  }
}

// Reads lines until one can be obeyed. Returns false at the end.
bool ask(Session& session) {
  for (std::string line;;) {
    print_text("> ");
    if (!read_line(*std::cin.rdbuf(), line, kMaxMoveKibibytes) && line.empty()) return false;
    line = lower_case(line);
    if (line == "quit") return false;
    if (line.empty()) continue;
    try {
      session.visit([&](Sitting& sitting) { obey(sitting, line); });
      return true;
    } catch (const Error& error) {
      fmt::print("{}\n", printable(error.what()));
    }
  }
}

}  // namespace

void play_in_terminal(Session& session) {
  const auto is_running = [](const Sitting& sitting) { return sitting.running(); };
  for (bool more = true; more;) {
    session.wait_until_idle();
    const bool running = session.visit(is_running);
    more = session.visit(print_news) ? ask(session) : running;
  }
}

}  // namespace elf::cli::viewer
