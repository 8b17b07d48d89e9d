#include "games/rts/drawing.h"

namespace elf::rts {
namespace {

constexpr double kTickSeconds = 1.0 / 60;
constexpr Rgba kGold = 0xffcf3fff;
constexpr Rgba kWhite = 0xffffffff;
constexpr Rgba kShadow = 0x10151ac0;

// A box for each run of cells in a row.
void fill_cells(const CellSet& cells, Rgba color, Picture& picture) {
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      const int first = x;
      while (x < kSide && cells[y * kSide + x]) ++x;
      if (x > first) picture.box({first - 0.5, y - 0.5, 1.0 * (x - first), 1}, color);
    }
  }
}

void draw_flag(double x, double foot, Picture& picture) {
  picture.box({x, foot - 1, 0.65, 0.45}, kGold, 0.05);
  picture.line(x, foot, x, foot - 1, 0.08, kWhite);
}

void draw_unit(const Unit& unit, Place place, Rgba team, Picture& picture) {
  const auto [x, y] = place;
  const Kind& kind = *unit.kind;
  if (kind.look == Look::kFlag) {
    draw_flag(x, y + 0.4, picture);
    return;
  }
  const bool gold = kind.look == Look::kGold;
  const double half = !kind.mobile() ? 0.48 : kind.attack < 10 ? 0.3 : 0.38;
  const double radius = kind.mobile() ? half : gold ? 0.3 : 0.14;
  const double rim = half + 0.05;
  picture.box({x - rim, y - rim, 2 * rim, 2 * rim}, kShadow, radius + 0.05);
  picture.box({x - half, y - half, 2 * half, 2 * half}, gold ? kGold : team, radius);
  picture.label(x, y, 1.2 * half, {kind.letter}, gold ? kShadow : kWhite);
  if (kind.look == Look::kBearer) draw_flag(x + half, y, picture);
  if (unit.hp == unit.max_hp) return;
  picture.box({x - 0.4, y + rim + 0.03, 0.8, 0.12}, kShadow);
  picture.box({x - 0.4, y + rim + 0.03, 0.8 * std::max(unit.health(), 0.0F), 0.12},
              gold ? kGold : 0x8be28bff);
}

}  // namespace

Picture draw_terrain(const Terrain& terrain) {
  Picture picture{.frame = {-0.9, -0.9, kSide + 0.8, kSide + 0.8},
                  .background = 0x1b242bff,
                  .seconds = kTickSeconds};
  picture.box({-0.5, -0.5, kSide, kSide}, 0x4f7a55ff);
  fill_cells(terrain.walls, 0x39474fff, picture);
  for (int index = 1; index < kSide; ++index) {
    picture.line(index - 0.5, -0.5, index - 0.5, kSide - 0.5, 0.03, 0x00000018);
    picture.line(-0.5, index - 0.5, kSide - 0.5, index - 0.5, 0.03, 0x00000018);
  }
  return picture;
}

void draw_units(const World& world, const View& view, int first_side, Picture& picture) {
  fill_cells(~view.visible(), 0x0b101690, picture);
  view.for_each_unit([&](UnitIndex index, const Unit& unit, bool /*own*/) {
    draw_unit(unit, world.place(index), kTeams[unit.side == first_side ? 0 : 1].color, picture);
  });
  for (const World::Bullet& bullet : world.bullets()) {
    if (view.visible()[cell_of(bullet.place)]) {
      picture.disc(bullet.place.x, bullet.place.y, 0.1, 0xfff3b0ff);
    }
  }
}

}  // namespace elf::rts
