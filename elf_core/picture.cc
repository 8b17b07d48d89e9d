#include "elf_core/picture.h"

namespace elf {

Picture Picture::grid(int rows, int columns, Rgba background, Rgba lines) {
  constexpr double kThickness = 0.03;
  Picture picture{.frame = {0, 0, 1.0 * columns, 1.0 * rows}, .background = background};
  for (int row = 1; row < rows; ++row) picture.line(0, row, columns, row, kThickness, lines);
  for (int x = 1; x < columns; ++x) picture.line(x, 0, x, rows, kThickness, lines);
  for (int row = 0; row < rows; ++row) {
    for (int x = 0; x < columns; ++x) picture.spot(row * columns + x, {1.0 * x, 1.0 * row, 1, 1});
  }
  return picture;
}

void Picture::box(Area area, Rgba color, double radius) {
  figures.push_back({Figure::Form::kBox, area, color, radius});
}

void Picture::disc(double x, double y, double radius, Rgba color) {
  box({x - radius, y - radius, 2 * radius, 2 * radius}, color, radius);
}

void Picture::ring(double x, double y, double radius, double thickness, Rgba color) {
  disc(x, y, radius, color);
  figures.back().thickness = thickness;
}

void Picture::line(double x, double y, double to_x, double to_y, double thickness, Rgba color) {
  figures.push_back({Figure::Form::kLine, {x, y, to_x - x, to_y - y}, color, 0, thickness});
}

void Picture::label(double x, double y, double size, std::string text, Rgba color) {
  figures.push_back({Figure::Form::kLabel, {x, y, 0, size}, color, 0, 0, std::move(text)});
}

}  // namespace elf
