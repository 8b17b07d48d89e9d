#include "kernels/cpu/direct_convolution.h"

#include <algorithm>
#include <array>

#include "kernels/cpu/weight_gradient.h"

namespace elf::cpu {
namespace {

using std::int64_t;

// So many boards fit the second cache, if they are few enough to fill a tile in a corner.
int boards_at_once(const Layout& layout, const Geometry& geometry) {
  constexpr int64_t kFloatsInCache = 1 << 16;
  const int64_t floats =
      geometry.source_cells() * layout.inputs() + geometry.result_cells() * layout.outputs();
  const int64_t least = geometry.result_cells() < 256 ? 6 : 1;
  return static_cast<int>(std::clamp(kFloatsInCache / floats / 6 * 6, least, kChunkRows));
}

// Walks the cells of a group, board after board.
class Walk {
 public:
  Walk(const Geometry& geometry, const Stencil::Group& group, int64_t row)
      : cells_(group.cells),
        source_cells_(geometry.source_cells()),
        result_cells_(geometry.result_cells()),
        board_(row / std::ssize(cells_)),
        index_(row % std::ssize(cells_)) {}

  void list(int64_t count, int64_t offset, int64_t* inputs, int64_t* outputs) {
    for (int64_t n = 0; n < count; ++n) {
      inputs[n] = board_ * source_cells_ + cells_[index_].source + offset;
      outputs[n] = board_ * result_cells_ + cells_[index_].result;
      if (++index_ == std::ssize(cells_)) {
        index_ = 0;
        ++board_;
      }
    }
  }

 private:
  std::span<const Stencil::Cell> cells_;
  int64_t source_cells_;
  int64_t result_cells_;
  int64_t board_;
  int64_t index_;
};

class DirectConvolution final : public Convolution {
 public:
  DirectConvolution(const Layout& layout, const float* filters, Geometry geometry)
      : layout_(layout), filters_(filters), geometry_(std::move(geometry)) {}

  int preferred_boards() const override { return boards_at_once(layout_, geometry_); }
  bool is_winograd() const override { return false; }
  int64_t weight_floats() const override { return geometry_.taps() * layout_.weight_count(); }

  void run(const float* x, const Epilogue& epilogue, float* y, int64_t boards,
           Part part) const override {
    const bool by_boards = boards % part.count == 0 || boards >= 8 * part.count;
    const Part of_boards = by_boards ? part : Part{};
    const Part of_rows = by_boards ? Part{} : part;
    const int64_t last = of_boards.end(boards);
    const int64_t step = preferred_boards();
    for (int64_t first = of_boards.begin(boards); first < last; first += step) {
      for (const Stencil::Group& group : stencil_->groups) {
        const int64_t start = first * std::ssize(group.cells);
        const int64_t rows = std::min(step, last - first) * std::ssize(group.cells);
        run_rows(group, start + of_rows.begin(rows), start + of_rows.end(rows), x, epilogue, y);
      }
    }
  }

 private:
  void run_rows(const Stencil::Group& group, int64_t begin, int64_t end, const float* x,
                const Epilogue& epilogue, float* y) const {
    std::array<int64_t, kChunkRows> inputs;
    std::array<int64_t, kChunkRows> outputs;
    Walk walk(geometry_, group, begin);
    for_each_chunk(end - begin, [&](int64_t /*first*/, int64_t count) {
      walk.list(count, 0, inputs.data(), outputs.data());
      const RowList rows{inputs.data(), outputs.data(), count};
      multiply_taps(layout_, filters_, geometry_.taps(), group.taps, x, y, rows);
      apply_epilogue_at(epilogue, geometry_.result_cells(), layout_.outputs(),
                        std::span(outputs).first(count), y);
    });
  }

  const Layout& layout_;
  const float* filters_;
  Geometry geometry_;
  std::shared_ptr<const Stencil> stencil_ = Stencil::of(geometry_);
};

}  // namespace

std::unique_ptr<Convolution> make_direct(const Layout& layout, const float* filters,
                                         const Geometry& geometry) {
  return std::make_unique<DirectConvolution>(layout, filters, geometry);
}

void direct_filter_gradient(const Layout& layout, const Geometry& geometry, const float* x,
                            const float* dy, int64_t boards, float* dfilters) {
  const std::shared_ptr<const Stencil> stencil = Stencil::of(geometry);
  std::vector<std::vector<std::pair<const Stencil::Group*, int64_t>>> by_tap(geometry.taps());
  for (const Stencil::Group& group : stencil->groups) {
    for (const Tap& tap : group.taps) by_tap[tap.index].emplace_back(&group, tap.offset);
  }
  std::fill_n(dfilters, layout.weight_count() * geometry.taps(), 0.0F);

  // Enough boards to repay each pass over the sums.
  const int64_t step =
      std::max<int64_t>(boards_at_once(layout, geometry), 256 / geometry.result_cells());
  std::vector<int64_t> inputs(std::min(step, boards) * geometry.result_cells());
  std::vector<int64_t> outputs(inputs.size());
  for (int64_t first = 0; first < boards; first += step) {
    for (int64_t tap = 0; tap < geometry.taps(); ++tap) {
      RowList rows{inputs.data(), outputs.data(), 0};
      for (const auto& [group, offset] : by_tap[tap]) {
        const int64_t count = std::min(step, boards - first) * std::ssize(group->cells);
        Walk(geometry, *group, first * std::ssize(group->cells))
            .list(count, offset, &inputs[rows.count], &outputs[rows.count]);
        rows.count += count;
      }
      add_tap_gradient(layout, x, dy, dfilters + tap * layout.block() * layout.block(),
                       geometry.taps(), rows);
    }
  }
}

}  // namespace elf::cpu
