#include <numeric>
#include <thread>

#include "elf_core/random.h"
#include "kernels/bounded_cache.h"
#include "kernels/edge_classes.h"
#include "kernels/grids.h"
#include "kernels/layout.h"
#include "tests/support.h"

namespace elf {
namespace {

using Segments = std::vector<Layout::Segment>;
using Members = std::vector<std::vector<int>>;

Layout with_populations(const std::vector<int>& populations) {
  const int rows = std::max(std::ranges::max(populations), 1);
  std::vector<std::uint8_t> grid;
  for (int row = 0; row < rows; ++row) {
    for (const int population : populations) grid.push_back(row < population);
  }
  return {grid, rows, std::ssize(populations), 8};
}

TEST(Layout, CutsLongColumnsAndPutsEmptyOnesLast) {
  EXPECT_EQ(
      with_populations({18, 0, 2, 7}).segments(),
      (Segments{
          {0, 5, 0, 1}, {5, 5, 0, 1}, {10, 8, 0, 1}, {18, 2, 2, 0}, {20, 7, 3, 0}, {27, 0, 1, 0}}));
  EXPECT_EQ(with_populations({20, 10}).segments(), (Segments{{0, 20, 0, 0}, {20, 10, 1, 0}}));
  EXPECT_EQ(with_populations({0, 0}).segments(), (Segments{{0, 0, 0, 0}, {0, 0, 1, 0}}));
}

TEST(Layout, CutsEachDirectionByItsOwnPopulations) {
  // The rows hold 3, 3, 2, 2, 2, 2, 2 and then 1 block, so none is long enough to cut.
  const Layout transposed = with_populations({18, 0, 2, 7}).transposed();
  EXPECT_EQ(transposed.segments().size(), 18);
  EXPECT_EQ(transposed.transposed().segments(), with_populations({18, 0, 2, 7}).segments());
}

TEST(Layout, SharesHoldWholeColumnsAndAllOfThem) {
  const Layout layout(barabasi_albert_grid(64, 2, 0).cells, 64, 64, 8);
  for (const int count : {1, 2, 3, 7, 200}) {
    Segments all;
    for (int index = 0; index < count; ++index) {
      const auto share = layout.share_of_segments(index, count);
      if (!all.empty() && !share.empty()) {
        EXPECT_NE(all.back().output, share.front().output);
      }
      int blocks = 0;
      for (const Layout::Segment& segment : share) blocks += segment.length;
      EXPECT_LT(blocks, std::ssize(layout.cells()) / count + 32);
      all.insert(all.end(), share.begin(), share.end());
    }
    EXPECT_EQ(all, layout.segments());
  }
}

TEST(Layout, RefusesBadSizes) {
  const std::vector<std::uint8_t> grid(4, 1);
  EXPECT_ERROR(Layout(grid, 2, 2, 12), "8, 16, 32 or 64, not 12");
  EXPECT_ERROR(Layout(grid, 2, 3, 8), "cannot have 4 cells");
  EXPECT_ERROR(balanced_grid(2, 2, 1.5, 0), "density");
}

TEST(BalancedGrid, HasTheDensityAndEvenRowsAndColumns) {
  Rng rng(2);
  for (int trial = 0; trial < 200; ++trial) {
    const int rows = 1 + rng.below(12);
    const int columns = 1 + rng.below(12);
    const double density = rng.uniform();
    const auto grid = balanced_grid(rows, columns, density, trial, trial % 2 == 1).cells;
    std::vector<int> by_row(rows);
    std::vector<int> by_column(columns);
    for (int cell = 0; cell < rows * columns; ++cell) {
      by_row[cell / columns] += grid[cell];
      by_column[cell % columns] += grid[cell];
    }
    EXPECT_EQ(std::reduce(by_row.begin(), by_row.end()),
              std::max(std::lround(density * rows * columns), 1L));
    EXPECT_LE(std::ranges::max(by_row) - std::ranges::min(by_row), 1);
    EXPECT_LE(std::ranges::max(by_column) - std::ranges::min(by_column), 1);
    EXPECT_EQ(grid, balanced_grid(rows, columns, density, trial, trial % 2 == 1).cells);
  }
  EXPECT_NE(balanced_grid(8, 8, 0.25, 1).cells, balanced_grid(8, 8, 0.25, 2).cells);
}

Members members(const Geometry::Sizes& size, std::int64_t taps,
                const Geometry::Settings& settings = {}) {
  const EdgeClasses classes = *EdgeClasses::of(Geometry::of(size, {taps}, settings));
  Members result(classes.count);
  for (int position = 0; position < std::ssize(classes.of_position); ++position) {
    if (const int number = classes.of_position[position]) result[number - 1].push_back(position);
  }
  return result;
}

TEST(EdgeClasses, MatchWorkedExamples) {
  EXPECT_EQ(members({4, 4}, 3), (Members{{0}, {1, 2}, {3}, {4, 8}, {7, 11}, {12}, {13, 14}, {15}}));
  EXPECT_EQ(members({8, 8}, 3, {.stride = {2}}), (Members{{3, 7, 11}, {12, 13, 14}, {15}}));
  EXPECT_EQ(members({4, 4}, 3, {.stride = {2}, .transposed = true}),
            (Members{{0}, {1, 2, 3, 4, 5, 6, 7}, {8, 16, 24, 32, 40, 48, 56}}));
  EXPECT_EQ(members({4, 4, 4}, 3).size(), 26);
  EXPECT_EQ(members({3}, 3, {.padding = {0}, .transposed = true}).size(), 4);
}

TEST(EdgeClasses, SamePaddingCountsTheDilation) {
  EXPECT_EQ(members({8}, 3, {.dilation = {2}}), (Members{{0, 1}, {6, 7}}));
}

TEST(EdgeClasses, MayBeNone) {
  EXPECT_EQ(members({5}, 3, {.padding = {0}}), Members{});
  EXPECT_EQ(members({5, 5}, 1), Members{});
}

TEST(EdgeClasses, PositionsThatLoseEveryTapShareAClass) {
  EXPECT_EQ(members({1, 1}, 1, {.padding = {1}}), (Members{{0, 1, 2, 3, 5, 6, 7, 8}}));
}

TEST(EdgeClasses, TheCacheTellsATransposedConvolutionApart) {
  EXPECT_EQ(members({6}, 4), (Members{{0}, {4}, {5}}));
  EXPECT_EQ(members({6}, 4, {.transposed = true}), (Members{{0}, {1}, {5}}));
  const Geometry geometry = Geometry::of({6}, {4}, {});
  EXPECT_EQ(EdgeClasses::of(geometry), EdgeClasses::of(geometry));
}

TEST(BoundedCache, ForgetsPastItsBudgetAndServesManyThreads) {
  BoundedCache<int, EdgeClasses> cache(10000);
  const auto get = [&](int key) {
    return cache.get(key, [key] { return EdgeClasses{key, std::vector<std::int32_t>(500)}; });
  };
  const std::weak_ptr<const EdgeClasses> first = get(-1);
  EXPECT_FALSE(first.expired());
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int n = 0; n < 500; ++n) EXPECT_EQ(get(n / 3 % 7)->count, n / 3 % 7);
    });
  }
  threads.clear();
  EXPECT_TRUE(first.expired());
}

}  // namespace
}  // namespace elf
