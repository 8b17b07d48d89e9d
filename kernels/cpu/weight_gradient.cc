#include "kernels/cpu/weight_gradient.h"

#include <algorithm>

#include "kernels/cpu/targets.h"
#include "kernels/floats.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/weight_gradient.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// Two strips of so many rows stay in the first cache.
constexpr int64_t kStripRows = 96;

// A matrix cut into strips as wide as a tile.
struct Strips {
  const float* data;
  int64_t row_stride;
  int64_t strip_stride;
};

// Some consecutive blocks, and where their sums go.
struct Target {
  const Layout& layout;
  std::span<const Layout::Cell> cells;
  float* dw;
  int64_t taps;
};

// A tile walks down a strip, so it is quickest where that is contiguous. start(r) finds row r,
// of which only the columns from `begin` to `end` are needed.
template <int Width, class Start>
Strips pack(const Start& start, int64_t rows, int64_t begin, int64_t end, Floats& memory) {
  const int64_t stride = (rows | 1) * Width;  // Odd, to spread over the cache's sets.
  float* const to = memory.reserve(end / Width * stride);
  for (int64_t row = 0; row < rows; ++row) {
    const float* from = start(row) + begin;
    float* strip = to + begin / Width * stride + row * Width;
    for (const float* last = from + (end - begin); from != last; from += Width, strip += stride) {
      const hn::CappedTag<float, Width> d;
      ELF_UNROLL for (int at = 0; at < Width; at += hn::MaxLanes(d)) {
        hn::Store(hn::LoadU(d, from + at), d, strip + at);
      }
    }
  }
  return {to, Width, stride};
}

// The first cells, as far as they are of one column.
std::span<const Layout::Cell> first_column(std::span<const Layout::Cell> cells) {
  const auto in_it = [&](const Layout::Cell& cell) { return cell.output == cells[0].output; };
  return {cells.begin(), std::ranges::find_if_not(cells, in_it)};
}

// How many adjacent columns at the start of `cells` have the inputs of the first, up to four.
int count_twins(std::span<const Layout::Cell> first, std::span<const Layout::Cell> cells) {
  int count = 1;
  for (; count < 4; ++count) {
    const std::span next = first_column(cells.subspan(count * first.size()));
    if (!have_equal_inputs(first, next) || next[0].output != first[0].output + count) break;
  }
  return count;
}

template <int Width>
HWY_NOINLINE void multiply_strips(const Target& target, Strips x, Strips dy, int64_t rows,
                                  bool add) {
  const int64_t block = target.layout.block();
  const int64_t across = block / Width;
  const int64_t area = target.taps * block * block;
  // Each tile has `Count` - 1 twins, on the next strips of dy and so many weights further on.
  const auto multiply = [&]<int Count>(std::span<const Layout::Cell> cells,
                                       int64_t weights_apart) HWY_ATTR {
    float* dw = target.dw + (cells.data() - target.cells.data()) * area;
    for (const Layout::Cell& cell : cells) {
      for (int64_t j = 0; j < across; j += Count) {
        for (int64_t i = 0; i < across; ++i) {
          for_each_tile<Width>(
              DenseJob<Width, Count>{
                  x.data + (cell.input * across + i) * x.strip_stride, 1, x.row_stride,
                  dy.data + (cell.output * across + j) * dy.strip_stride, dy.row_stride, rows,
                  dw + (i * block + j) * Width, block, add, dy.strip_stride, weights_apart},
              Width);
        }
      }
      dw += area;
    }
  };
  if constexpr (kWantsTwins<Width>) {
    if (across > 1) return multiply.template operator()<2>(target.cells, Width);
    for (std::span rest = target.cells; !rest.empty();) {
      const std::span column = first_column(rest);
      const int twins = count_twins(column, rest);
      const int count = twins == 4 ? 2 : twins;
      if (count == 1) multiply.template operator()<1>(column, 0);
      if (count == 2) multiply.template operator()<2>(column, std::ssize(column) * area);
      if (count == 3) multiply.template operator()<3>(column, std::ssize(column) * area);
      rest = rest.subspan(count * column.size());
    }
  } else {
    multiply.template operator()<1>(target.cells, 0);
  }
}

template <int Width, class Input, class Gradient>
void pack_and_multiply(const Target& target, const Input& input, const Gradient& gradient,
                       int64_t rows, bool add) {
  if (target.cells.empty()) return;
  const int64_t block = target.layout.block();
  thread_local Floats inputs;
  thread_local Floats gradients;
  int64_t first = 0;
  for (int64_t chunks = (rows + kStripRows - 1) / kStripRows; chunks > 0; --chunks) {
    const int64_t count = (rows - first) / chunks;
    const Strips x = pack<Width>([&](int64_t r) { return input(first + r); }, count, 0,
                                 target.layout.inputs(), inputs);
    const Strips dy = pack<Width>([&](int64_t r) { return gradient(first + r); }, count,
                                  target.cells.front().output * block,
                                  (target.cells.back().output + 1) * block, gradients);
    multiply_strips<Width>(target, x, dy, count, add || first > 0);
    first += count;
  }
}

template <int Width>
void gradient_of_rows(const Target& target, const float* x, const float* dy, int64_t rows,
                      bool add) {
  const int64_t inputs = target.layout.inputs();
  const int64_t outputs = target.layout.outputs();
  constexpr int64_t kFloatsInCache = 8192;
  if (rows <= 4 || rows * (inputs + outputs) <= kFloatsInCache) {
    multiply_strips<Width>(target, {x, inputs, Width}, {dy, outputs, Width}, rows, add);
    return;
  }
  pack_and_multiply<Width>(
      target, [=](int64_t row) { return x + row * inputs; },
      [=](int64_t row) { return dy + row * outputs; }, rows, add);
}

void weight_gradient(const Layout& layout, const float* x, const float* dy, float* dw, int64_t rows,
                     bool add, Part part) {
  const std::span cells(layout.cells());
  const int64_t first = part.begin(std::ssize(cells));
  const Target target{layout, cells.subspan(first, part.end(std::ssize(cells)) - first),
                      dw + first * layout.block() * layout.block(), 1};
  (layout.block() == 8 ? gradient_of_rows<8> : gradient_of_rows<16>)(target, x, dy, rows, add);
}

void add_tap_gradient(const Layout& layout, const float* x, const float* dy, float* dw,
                      int64_t taps, const RowList& rows) {
  const auto input = [&](int64_t row) { return x + rows.inputs[row] * layout.inputs(); };
  const auto gradient = [&](int64_t row) { return dy + rows.outputs[row] * layout.outputs(); };
  const Target target{layout, layout.cells(), dw, taps};
  if (layout.block() == 8) {
    pack_and_multiply<8>(target, input, gradient, rows.count, true);
  } else {
    pack_and_multiply<16>(target, input, gradient, rows.count, true);
  }
}

}  // namespace
}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace elf::cpu {

HWY_EXPORT(weight_gradient);
HWY_EXPORT(add_tap_gradient);

void weight_gradient(const Layout& layout, const float* x, const float* dy, float* dw,
                     std::int64_t rows, bool add, Part part) {
  HWY_DYNAMIC_DISPATCH(weight_gradient)(layout, x, dy, dw, rows, add, part);
}

void add_tap_gradient(const Layout& layout, const float* x, const float* dy, float* dw,
                      std::int64_t taps, const RowList& rows) {
  HWY_DYNAMIC_DISPATCH(add_tap_gradient)(layout, x, dy, dw, taps, rows);
}

}  // namespace elf::cpu
#endif
