#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace elf {

// Which cell of its source each cell of a convolution's result reads, through each tap.
struct Geometry {
  using Sizes = std::vector<std::int64_t>;

  // As in torch.nn, with one entry for each axis, or one for all.
  struct Settings {
    Sizes stride{1};
    Sizes padding{};  // Empty for "same": ceil(size / stride) results, and an odd cell at the end.
    Sizes dilation{1};
    bool transposed = false;
    // Several sizes fit a transposed result. Either of these may choose among them.
    Sizes output_padding{};
    Sizes output_size{};
  };

  struct Axis {
    int source;
    int result;
    int taps;
    int stride;
    int dilation;
    int padding;  // Before the first cell of the wide side.
    friend auto operator<=>(const Axis&, const Axis&) = default;
  };

  static constexpr int kMaxCells = 1 << 24;
  static constexpr int kMaxTaps = 255;  // Along an axis.
  static constexpr int kPadding = -1;
  static constexpr int kHole = -2;  // Between the multiples of a transposed convolution's stride.

  // For 1 to 3 axes. Throws unless all fits together.
  static Geometry of(const Sizes& size, const Sizes& filter, const Settings& settings);

  // That of the input gradient.
  Geometry adjoint() const;
  // A cell of the source, kPadding or kHole.
  int read(const Axis& axis, std::int64_t position, std::int64_t tap) const;

  Sizes result_size() const;
  std::int64_t source_cells() const { return product(&Axis::source); }
  std::int64_t result_cells() const { return product(&Axis::result); }
  std::int64_t taps() const { return product(&Axis::taps); }
  std::int64_t product(int Axis::* size) const;

  friend auto operator<=>(const Geometry&, const Geometry&) = default;

  std::vector<Axis> axes;
  bool transposed = false;
};

}  // namespace elf
