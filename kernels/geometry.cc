#include "kernels/geometry.h"

#include <algorithm>

#include "elf_core/error.h"

namespace elf {
namespace {

using std::int64_t;

class AxisReader {
 public:
  AxisReader(std::size_t axis, std::size_t rank) : axis_(axis), rank_(rank) {}

  int64_t operator()(const char* name, const Geometry::Sizes& sizes, int least,
                     int most = Geometry::kMaxCells) const {
    require(sizes.size() == 1 || sizes.size() == rank_, "{} has {} entries for {} spatial axes",
            name, sizes.size(), rank_);
    const int64_t size = sizes[sizes.size() == 1 ? 0 : axis_];
    require_range(name, size, least, most);
    return size;
  }

 private:
  std::size_t axis_;
  std::size_t rank_;
};

Geometry::Axis resolve(const AxisReader& read, const Geometry::Sizes& sizes,
                       const Geometry::Sizes& filter, const Geometry::Settings& settings) {
  const int64_t size = read("the input size", sizes, 1);
  const int64_t taps = read("the kernel size", filter, 1, Geometry::kMaxTaps);
  const int64_t stride = read("the stride", settings.stride, 1);
  const int64_t dilation = read("the dilation", settings.dilation, 1);
  const bool same = settings.padding.empty();
  int64_t padding = same ? 0 : read("the padding", settings.padding, 0);
  const int64_t span = (taps - 1) * dilation + 1;

  int64_t least = size + 2 * padding < span ? 0 : (size + 2 * padding - span) / stride + 1;
  if (same) least = (size + stride - 1) / stride;
  int64_t result = least;
  if (settings.transposed) {
    least = (size - 1) * stride + (same ? 1 : span - 2 * padding);
    result = same ? size * stride : least;
  }
  if (!settings.output_size.empty()) {
    result = read("the output size", settings.output_size, 1);
    const int64_t most = settings.transposed ? least + stride - 1 : least;
    require(result >= least && result <= most,
            "an output size of {} does not fit an input size of {}, which gives {} to {}", result,
            size, least, most);
  } else if (!settings.output_padding.empty()) {
    const int64_t most = settings.transposed && !same ? std::max(stride, dilation) - 1 : 0;
    result += read("the output padding", settings.output_padding, 0, static_cast<int>(most));
  }
  require(result >= 1, "a filter that spans {} cells, with a padding of {}, leaves nothing of {}",
          span, padding, size);
  require_range("the output size", result, 1, Geometry::kMaxCells);
  if (same) {
    const auto [narrow, wide] = std::minmax(size, result);
    padding = std::max<int64_t>((narrow - 1) * stride + span - wide, 0) / 2;
    require_range("the padding", padding, 0, Geometry::kMaxCells);
  }
  const auto narrowed = [](int64_t value) { return static_cast<int>(value); };
  return {narrowed(size),   narrowed(result),   narrowed(taps),
          narrowed(stride), narrowed(dilation), narrowed(padding)};
}

}  // namespace

Geometry Geometry::of(const Sizes& size, const Sizes& filter, const Settings& settings) {
  require_range("the number of spatial axes", std::ssize(size), 1, 3);
  Geometry geometry{{}, settings.transposed};
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    geometry.axes.push_back(resolve({axis, size.size()}, size, filter, settings));
    require_range("the number of cells", std::max(geometry.source_cells(), geometry.result_cells()),
                  1, kMaxCells);
  }
  return geometry;
}

Geometry Geometry::adjoint() const {
  Geometry other{axes, !transposed};
  for (Axis& axis : other.axes) std::swap(axis.source, axis.result);
  return other;
}

int Geometry::read(const Axis& axis, int64_t position, int64_t tap) const {
  const int64_t shift = tap * axis.dilation - axis.padding;
  if (transposed && (position - shift) % axis.stride != 0) return kHole;
  const int64_t cell =
      transposed ? (position - shift) / axis.stride : position * axis.stride + shift;
  return cell >= 0 && cell < axis.source ? static_cast<int>(cell) : kPadding;
}

Geometry::Sizes Geometry::result_size() const {
  Sizes sizes(axes.size());
  std::ranges::transform(axes, sizes.begin(), &Axis::result);
  return sizes;
}

int64_t Geometry::product(int Axis::* size) const {
  int64_t total = 1;
  for (const Axis& axis : axes) total *= axis.*size;
  return total;
}

}  // namespace elf
