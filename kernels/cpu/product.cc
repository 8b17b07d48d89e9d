#include "kernels/cpu/product.h"

#include <algorithm>
#include <array>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/product.cc"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;
using Segments = std::span<const Layout::Segment>;

// The two ways in which a product finds its rows and taps.
struct EvenRows {
  const float* input(int64_t row) const { return x + row * x_stride; }
  float* output(int64_t row) const { return y + row * y_stride; }

  const float* x;
  int64_t x_stride;
  float* y;
  int64_t y_stride;
  static constexpr int64_t taps = 1;                      // NOLINT(readability-identifier-naming)
  static constexpr std::array<Tap, 1> live = {{{0, 0}}};  // NOLINT(readability-identifier-naming)
};

struct ListedRows {
  const float* input(int64_t row) const { return x + list.inputs[row] * x_stride; }
  float* output(int64_t row) const { return y + list.outputs[row] * y_stride; }

  const float* x;
  int64_t x_stride;
  float* y;
  int64_t y_stride;
  RowList list;
  int64_t taps;
  std::span<const Tap> live;
};

// The outputs of one segment that a tile spans.
struct Strip {
  std::span<const Layout::Cell> blocks() const { return {cells, cells + length}; }

  const Layout::Cell* cells;
  int length;
  const float* weights;
  const float* bias;
  int64_t output;
  bool continues;     // The sum of an earlier piece of its column.
  const char* ahead;  // The weights that lie a segment further on.
};

// Runs `Strips` strips side by side. `Twins` read the same blocks of inputs, and load them once.
template <int Width, int Strips, class Source, bool Twins = false>
struct StripJob {
  template <int Rows>
  HWY_INLINE void run(int row) const {
    Tile<Rows, Width> tiles[Strips];
    int shared = strips[0].length;
    ELF_UNROLL for (int s = 0; s < Strips; ++s) {
      strips[s].bias != nullptr ? tiles[s].fill_rows(strips[s].bias) : tiles[s].clear();
      shared = std::min(shared, strips[s].length);
    }
    add_blocks<Rows, Strips>(row, strips, 0, shared, tiles);
    ELF_UNROLL for (int s = 0; s < Strips; ++s) {
      if (Strips > 1 && !Twins)
        add_blocks<Rows, 1>(row, strips + s, shared, strips[s].length, tiles + s);
      tiles[s].store([&](int r) { return source.output(row + r) + strips[s].output; },
                     strips[s].continues);
    }
  }

  template <int Rows, int Count>
  HWY_INLINE void add_blocks(int row, const Strip* own, int first, int last,
                             Tile<Rows, Width>* tiles) const {
    const int64_t block = Width == 8 ? 8 : block_size;
    const float* inputs[Rows];
    ELF_UNROLL for (int r = 0; r < Rows; ++r) inputs[r] = source.input(row + r);
    // Weights come from far off. The tiles share the fetching of those that follow the segment's.
    const char* ahead = own->ahead + row * fetch_per_row * last * block * std::ssize(source.live);
    for (int64_t n = first; n < last; ++n) {
      if constexpr (std::is_same_v<Source, EvenRows> && (Strips == 1 || Twins) && Width == 16) {
        // So do the inputs of a wide layer: those of the next block, in this tile or the next.
        const int64_t next = n + 1 < last ? own->cells[n + 1].input * block
                                          : own->cells[0].input * block + Rows * source.x_stride;
        ELF_UNROLL for (int r = 0; r < Rows; ++r) hwy::Prefetch(inputs[r] + next);
      }
      for (const Tap& tap : source.live) {
        int64_t at[Count];
        const float* w[Count];
        ELF_UNROLL for (int s = 0; s < Count; ++s) {
          at[s] = own[Twins ? 0 : s].cells[n].input * block + tap.offset * source.x_stride;
          w[s] = own[s].weights + (n * source.taps + tap.index) * block * block;
        }
        const auto step = [&](int64_t i) HWY_ATTR {
          for (int s = 0; s < Count; ++s) {
            tiles[s].add_outer([&](int r) { return inputs[r][at[Twins ? 0 : s] + i]; }, w[s]);
            w[s] += block;
          }
          if ((Strips > 1 && !Twins) || i % (16 / Width) != 0) return;
          hwy::Prefetch(ahead);
          ahead += fetch_per_row * Rows * (16 / Width);
        };
        // Unrolling helps a small tile, and costs a full one up to a tenth.
        constexpr int kSteps = Width == 8 || Rows <= 4 ? 8 : 1;
        ELF_NO_UNROLL for (const int64_t end = at[0] + block; at[0] != end;) {
          step(0);
          if constexpr (kSteps > 1) {
            ELF_UNROLL for (int i = 1; i < kSteps; ++i) step(i);
          }
          for (int64_t& place : at) place += kSteps;
        }
      }
    }
  }

  Source source;
  const Strip* strips;
  int64_t block_size;
  int64_t fetch_per_row;  // Bytes to prefetch at each step, for each row of a tile.
};

// One or two rows have too few sums to hide the latency of a multiply-add, so `Strips` strips go
// together. Each sum keeps its order. If all tiles are `Full`, they are run without a call.
template <int Width, int Strips, bool Full, class Source>
HWY_NOINLINE void multiply_chunk(const Layout& layout, Segments segments, const float* weights,
                                 const float* bias, const Source source, int rows) {
  constexpr int kRows = Strips == 1 ? kMaxRows<Width> : 4 / Strips;
  const int64_t block = Width == 8 ? 8 : layout.block();
  const int64_t area = source.taps * block * block;
  const int64_t fetch_per_row = (Width * int64_t{sizeof(float)} + rows - 1) / rows;
  constexpr bool kShares = Strips == 1 && kWantsTwins<Width>;
  Strip strips[kShares ? 4 : Strips];
  int waiting = 0;
  // Runs the first `Count` strips that wait.
  const auto run = [&]<int Count>() HWY_ATTR {
    constexpr bool kTwins = kShares && Count > 1;
    if (kTwins) strips[0].ahead = strips[Count - 1].ahead;
    const StripJob<Width, Count, Source, kTwins> job{source, strips, block,
                                                     (kTwins ? Count : 1) * fetch_per_row};
    if constexpr (Full) {
      for (int row = 0; row < rows; row += kRows) job.template run<kRows>(row);
    } else {
      for_each_tile<Width>(job, rows);
    }
    waiting -= Count;
    if constexpr (kShares) std::copy_n(strips + Count, waiting, strips);
  };
  const auto run_twins = [&](int count) HWY_ATTR {
    if constexpr (kShares) {
      if (count == 1) run.template operator()<1>();
      if (count == 2) run.template operator()<2>();
      if (count == 3) run.template operator()<3>();
    }
  };
  int previous_lock = 0;
  for (const Layout::Segment& segment : segments) {
    const bool continues = segment.lock != 0 && segment.lock == previous_lock;
    previous_lock = segment.lock;
    const float* own = weights + segment.start * area;
    for (int64_t column = 0; column < block; column += Width) {
      const int64_t output = segment.output * block + column;
      const Strip strip{layout.cells().data() + segment.start,
                        segment.length,
                        own + column,
                        bias != nullptr && !continues ? bias + output : nullptr,
                        output,
                        continues,
                        reinterpret_cast<const char*>(
                            own + segment.length * (area + column * source.taps * block))};
      if (kShares && waiting > 0 && !have_equal_inputs(strips[0].blocks(), strip.blocks()))
        run_twins(waiting);
      strips[waiting++] = strip;
      if (waiting == std::ssize(strips)) run.template operator()<kShares ? 2 : Strips>();
    }
  }
  run_twins(waiting);
  for (int s = 0; Strips > 1 && s < waiting; ++s) {
    StripJob<Width, 1, Source>{source, strips + s, block, 0}.template run<kRows>(0);
  }
}

template <int Width, class Source>
auto kernel_for(int64_t rows) {
  if (rows == 1) return multiply_chunk<Width, 4, true, Source>;
  if (rows == 2) return multiply_chunk<Width, 2, true, Source>;
  return rows % kMaxRows<Width> == 0 ? multiply_chunk<Width, 1, true, Source>
                                     : multiply_chunk<Width, 1, false, Source>;
}

template <class Source>
void multiply_rows(const Layout& layout, Segments segments, const float* weights, const float* bias,
                   const Source& source, int64_t rows) {
  const auto kernel =
      layout.block() == 8 ? kernel_for<8, Source>(rows) : kernel_for<16, Source>(rows);
  kernel(layout, segments, weights, bias, source, static_cast<int>(rows));
}

void multiply(const Layout& layout, Segments segments, const float* weights, const float* bias,
              const float* x, float* y, int64_t rows) {
  const int64_t inputs = layout.inputs();
  const int64_t outputs = layout.outputs();
  for_each_chunk(rows, [&](int64_t first, int64_t count) {
    multiply_rows(layout, segments, weights, bias,
                  EvenRows{x + first * inputs, inputs, y + first * outputs, outputs}, count);
  });
}

void multiply_taps(const Layout& layout, const float* filters, int64_t taps,
                   std::span<const Tap> live, const float* x, float* y, const RowList& rows) {
  multiply_rows(layout, layout.segments(), filters, nullptr,
                ListedRows{x, layout.inputs(), y, layout.outputs(), rows, taps, live}, rows.count);
}

}  // namespace
}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace elf::cpu {

HWY_EXPORT(multiply);
HWY_EXPORT(multiply_taps);

void multiply(const Layout& layout, const float* weights, const float* bias, const float* x,
              float* y, std::int64_t rows, Part part) {
  // Parts take rows where there are enough to repay reading all the weights, and else columns.
  const bool by_rows = rows >= part.count * kChunkRows / 2;
  const std::int64_t first = by_rows ? part.begin(rows) : 0;
  HWY_DYNAMIC_DISPATCH(multiply)(
      layout, by_rows ? layout.segments() : layout.share_of_segments(part.index, part.count),
      weights, bias, x + first * layout.inputs(), y + first * layout.outputs(),
      by_rows ? part.end(rows) - first : rows);
}

void multiply_taps(const Layout& layout, const float* filters, std::int64_t taps,
                   std::span<const Tap> live, const float* x, float* y, const RowList& rows) {
  HWY_DYNAMIC_DISPATCH(multiply_taps)(layout, filters, taps, live, x, y, rows);
}

}  // namespace elf::cpu
#endif
