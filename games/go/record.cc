#include "games/go/record.h"

#include <algorithm>
#include <cmath>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf::go {

void Record::Step::apply(Position& position) const {
  if (!setup.empty()) position.set_up(setup);
  if (mover) position.resume(*mover);
  if (!move) return;
  if (move->point != kPass) {
    const bool taken = position.board().at(move->point) != kEmpty;
    if (taken || position.board().is_suicide(move->point, move->color)) {
      fail("the move at {} is {}", point_name(move->point), taken ? "on a stone" : "suicide");
    }
  }
  position.play(*move);
}

void Record::cut_before(int move) {
  for (std::size_t index = 0; index < steps.size(); ++index) {
    Step& step = steps[index];
    if (!step.move || move-- > 0) continue;
    step.mover = step.move->color;
    step.move.reset();
    steps.resize(index + 1);
    result.clear();
  }
}

Position Record::last_position() const {
  Position position(size, komi);
  for (const Step& step : steps) step.apply(position);
  return position;
}

std::optional<float> Record::score() const {
  std::string text = lower_case(result);
  std::ranges::replace(text, ',', '.');
  if (text == "0" || text == "draw" || text == "jigo") return 0;
  if (!text.starts_with("b+") && !text.starts_with("w+")) return {};
  const std::string_view how = trim(std::string_view(text).substr(2));
  auto margin = static_cast<float>(size);
  const bool resigned = how.empty() || how == "r" || how.starts_with("res");
  if (!resigned && (!parse_number(how, margin) || !std::isfinite(margin) || margin < 0)) return {};
  return text[0] == 'b' ? margin : -margin;
}

Record record_from(const Position& position) {
  Record record{.size = position.size(), .komi = position.komi()};
  Record::Step start{position.board().all_stones(), position.mover()};
  if (start.setup.empty() && start.mover == kBlack) return record;
  if (std::ranges::count(start.setup, kWhite, &Move::color) == 0) {
    record.handicap = static_cast<int>(start.setup.size());
  }
  record.steps.push_back(std::move(start));
  return record;
}

}  // namespace elf::go
