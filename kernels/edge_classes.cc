#include "kernels/edge_classes.h"

#include <algorithm>
#include <map>

#include "elf_core/error.h"

namespace elf {
namespace {

constexpr int kMaxPositions = 1 << 24;
constexpr int kMaxTaps = 255;
constexpr int kAllLost = -1;

bool loses(const ConvolutionAxis& axis, bool transposed, std::int64_t position, std::int64_t tap) {
  if (!transposed) {
    const std::int64_t read = position * axis.stride - axis.padding + tap * axis.dilation;
    return read < 0 || read >= axis.input;
  }
  // Between multiples of the stride lie holes, which are no loss.
  const std::int64_t read = position + axis.padding - tap * axis.dilation;
  return read % axis.stride == 0 && (read < 0 || read / axis.stride >= axis.output);
}

// Numbers the sets of taps lost along one axis, with 0 for the empty set.
std::vector<int> losses_along(const ConvolutionAxis& axis, bool transposed) {
  std::map<std::vector<bool>, int> numbers{{std::vector<bool>(axis.taps, false), 0},
                                           {std::vector<bool>(axis.taps, true), kAllLost}};
  std::vector<int> losses(transposed ? axis.input : axis.output);
  std::vector<bool> lost(axis.taps);
  for (int position = 0; position < std::ssize(losses); ++position) {
    for (int tap = 0; tap < axis.taps; ++tap) lost[tap] = loses(axis, transposed, position, tap);
    losses[position] = numbers.try_emplace(lost, numbers.size()).first->second;
  }
  return losses;
}

}  // namespace

EdgeClasses find_edge_classes(std::span<const ConvolutionAxis> axes, bool transposed) {
  require_range("the number of spatial axes", std::ssize(axes), 1, 3);
  std::vector<std::vector<int>> losses;
  std::int64_t positions = 1;
  for (const ConvolutionAxis& axis : axes) {
    require_range("an input size", axis.input, 1, kMaxPositions);
    require_range("an output size", axis.output, 1, kMaxPositions);
    require_range("a kernel size", axis.taps, 1, kMaxTaps);
    require_range("a stride", axis.stride, 1, kMaxPositions);
    require_range("a dilation", axis.dilation, 1, kMaxPositions);
    require_range("a padding", axis.padding, 0, kMaxPositions);
    positions *= transposed ? axis.input : axis.output;
    require_range("the number of positions", positions, 1, kMaxPositions);
    losses.push_back(losses_along(axis, transposed));
  }

  // The taps that survive are the product of each axis's survivors. So the losses along the axes
  // identify the class, except that an axis that loses all leaves nothing of the others.
  std::vector<int> key(axes.size());
  std::map<std::vector<int>, int> classes{{key, 0}};
  EdgeClasses result;
  for (std::int64_t position = 0; position < positions; ++position) {
    std::int64_t rest = position;
    for (std::size_t axis = axes.size(); axis-- > 0;) {
      key[axis] = losses[axis][rest % std::ssize(losses[axis])];
      rest /= std::ssize(losses[axis]);
    }
    if (std::ranges::count(key, kAllLost) > 0) std::ranges::fill(key, kAllLost);
    result.of_position.push_back(classes.try_emplace(key, classes.size()).first->second);
  }
  result.count = static_cast<int>(classes.size()) - 1;
  return result;
}

}  // namespace elf
