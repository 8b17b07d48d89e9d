#include <fmt/format.h>

#include "games/go/go.h"

namespace elf::go {
namespace {

constexpr Rgba kInk = 0x4a3414ff;

// Point (row, column) lies at (column, -row), so that row 0 is at the bottom.
void draw_lines(int size, Picture& picture) {
  const double last = size - 1;
  const double letters = 0.2 + size / 90.0;
  for (int index = 0; index < size; ++index) {
    const double thickness = index == 0 || index == size - 1 ? 0.05 : 0.03;
    picture.line(index, 0, index, -last, thickness, kInk);
    picture.line(0, -index, last, -index, thickness, kInk);
    picture.label(index, 0.8, letters, point_name(point_at(0, index)).substr(0, 1), kInk);
    picture.label(-0.8, -index, letters, std::to_string(index + 1), kInk);
  }
  if (most_fixed_handicap(size) == 0) return;
  const int stars = std::min(most_fixed_handicap(size), size < 15 ? 5 : 9);
  for (const Move& star : handicap_stones(size, stars)) {
    picture.disc(column_of(star.point), -row_of(star.point), 0.09, kInk);
  }
}

}  // namespace

Picture Go::picture(int /*viewer*/) const {
  Picture picture{.frame = {-1.15, 0.1 - size_, size_ + 1.05, size_ + 1.05},
                  .background = 0xe2bb72ff,
                  .sides = {{"Black", 0x16181dff},
                            {"White", 0xf7f6f2ff, fmt::format("komi {}", position_.komi())}}};
  if (over()) {
    const float score = position_.score();
    picture.sides[score > 0 ? kBlack : kWhite].note =
        fmt::format("{} on the board", score_text(score));
  }
  draw_lines(size_, picture);
  for (int move = 0; move < area(); ++move) {
    const Point point = position_.point_of(move);
    const double x = column_of(point);
    const double y = -row_of(point);
    picture.spot(move, {x - 0.5, y - 0.5, 1, 1});
    const Color color = position_.board().at(point);
    if (color == kEmpty) continue;
    picture.disc(x + 0.02, y + 0.04, 0.48, 0x00000048);
    picture.disc(x, y, 0.47, picture.sides[color].color);
    if (point == position_.recent()[0]) {
      picture.ring(x, y, 0.36, 0.05, picture.sides[other(color)].color);
    }
  }
  return picture;
}

}  // namespace elf::go
