#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace elf {

using Rgba = std::uint32_t;  // 0xRRGGBBAA

// The viewer from whom nothing is hidden. Any other is a player's number.
inline constexpr int kAllSeeing = -1;

// A state as simple shapes, later ones on top. The browser and `rgb_array` both draw it. The game
// chooses the unit, such as a cell, and y grows downwards.
struct Picture {
  struct Area {
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;
  };

  struct Figure {
    enum class Form : std::uint8_t {
      kBox,    // With rounded corners. Given a thickness, only its rim.
      kLine,   // From the area's first corner to the opposite one, with round ends.
      kLabel,  // Centred on the first corner, in letters of the area's height.
    };

    Form form;
    Area area;
    Rgba color;
    double radius = 0;
    double thickness = 0;
    std::string text{};
  };

  // Where a click makes a move: a choice of a game whose action is a single one.
  struct Spot {
    int move;
    Area area;
  };

  struct Side {
    std::string name;
    Rgba color = 0x8890a0ff;
    std::string note{};  // Such as its score.
  };

  // A board of unit squares, on which a click on cell c, counted by rows, makes move c.
  static Picture grid(int rows, int columns, Rgba background = 0xf3ead7ff, Rgba lines = 0xb5a98fff);

  void box(Area area, Rgba color, double radius = 0);
  void disc(double x, double y, double radius, Rgba color);
  void ring(double x, double y, double radius, double thickness, Rgba color);
  void line(double x, double y, double to_x, double to_y, double thickness, Rgba color);
  void label(double x, double y, double size, std::string text, Rgba color = 0x20242cff);
  // The move need not be legal now.
  void spot(int move, Area area) { spots.push_back({move, area}); }

  bool empty() const { return frame.width == 0; }

  Area frame{};  // What is shown.
  Rgba background = 0xffffffff;
  std::vector<Side> sides{};  // By player, or none.
  double seconds = 0.5;       // That a step lasts on screen or, in a game with ticks, a tick.
  bool has_fog = false;       // Whether it depends on the viewer.
  std::vector<Figure> figures{};
  std::vector<Spot> spots{};
};

}  // namespace elf
