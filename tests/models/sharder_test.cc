#include "models/sharder.h"

#include <cmath>
#include <mutex>
#include <numeric>

#include "elf_core/thread_pool.h"
#include "tests/support.h"

namespace elf {
namespace {

using std::int64_t;
using testing::ElementsAre;

constexpr int64_t kBatch = Value::kBatch;

Value floats(const std::string& name, const Shape& shape) { return {name, DType::kFloat32, shape}; }

// y[t][row] = x[t][row] · gain / reward[row], so that a padded row gives NaN.
class Scaling {
 public:
  explicit Scaling(const std::vector<int64_t>& sizes)
      : sharder_({floats("x", {2, kBatch}), floats("reward", {kBatch}), floats("gain", {1})},
                 {floats("y", {2, kBatch})}, sizes, std::bind_front(&Scaling::program, this)) {}

  void expect_right(int64_t rows, ThreadPool* pool = nullptr) {
    std::vector<float> x(2 * rows);
    std::iota(x.begin(), x.end(), 1.0F);
    std::vector<float> reward(rows, 2);
    float gain = 6;
    y_.assign(2 * rows, -1);
    const auto rows_of = [rows](float* data) { return Rows{data, DType::kFloat32, rows}; };
    sharder_.run(std::array{rows_of(x.data()), rows_of(reward.data()), rows_of(&gain)},
                 std::array{rows_of(y_.data())}, rows, pool);
    for (int64_t n = 0; n < 2 * rows; ++n) ASSERT_EQ(y_[n], 3 * x[n]);
  }

  std::vector<int64_t> sizes_run;
  int views = 0;
  int padded_rows = 0;

 private:
  void program(std::span<const Rows> in, std::span<const Rows> out, int64_t rows) {
    const auto at = [](const Rows& rows, int64_t time, int64_t row) {
      return static_cast<float*>(rows.data) + time * rows.capacity + row;
    };
    for (int64_t n = 0; n < 2 * rows; ++n) {
      *at(out[0], n % 2, n / 2) =
          *at(in[0], n % 2, n / 2) * *at(in[2], 0, 0) / *at(in[1], 0, n / 2);
    }
    const std::scoped_lock lock(mutex_);
    sizes_run.push_back(rows);
    views += out[0].data >= y_.data() && out[0].data < y_.data() + y_.size() ? 1 : 0;
    for (int64_t row = 0; row < rows; ++row) padded_rows += std::isnan(*at(out[0], 1, row)) ? 1 : 0;
  }

  Sharder sharder_;
  std::vector<float> y_;
  std::mutex mutex_;
};

TEST(Sharder, FullShardsAreViewsAndTheTailIsPaddedWithZeros) {
  Scaling scaling({4});
  scaling.expect_right(10);
  EXPECT_THAT(scaling.sizes_run, ElementsAre(4, 4, 4));
  EXPECT_EQ(scaling.views, 2);
  EXPECT_EQ(scaling.padded_rows, 2);
}

TEST(Sharder, TheTailTakesTheSmallestSizeThatHoldsIt) {
  Scaling scaling({16, 1, 4});
  for (const int64_t rows : {0, 35, 1, 16}) scaling.expect_right(rows);
  EXPECT_THAT(scaling.sizes_run, ElementsAre(16, 16, 4, 1, 16));
}

TEST(Sharder, EveryBatchIsRightOnAnyThreads) {
  ThreadPool pool(3);
  for (const auto& sizes : std::vector<std::vector<int64_t>>{{1}, {7}, {2, 9}, {1, 2, 3, 4}}) {
    Scaling scaling(sizes);
    for (int64_t rows = 0; rows < 40; ++rows)
      scaling.expect_right(rows, rows % 2 == 0 ? &pool : nullptr);
    EXPECT_THAT(scaling.sizes_run, testing::Each(testing::AnyOfArray(sizes)));
  }
}

TEST(Sharder, ReportsTheFirstFailureAfterAllShardsHaveRun) {
  std::atomic<int> shards = 0;
  const Sharder sharder({floats("x", {kBatch})}, {}, {1}, [&](auto in, auto, int64_t) {
    ++shards;
    const float x = *static_cast<float*>(in[0].data);
    require(x < 3, "row {} failed", x);
  });
  std::vector<float> x(50);
  std::iota(x.begin(), x.end(), 0.0F);
  ThreadPool pool(3);
  EXPECT_ERROR(sharder.run(std::array{Rows{x.data(), DType::kFloat32, 50}}, {}, 50, &pool),
               "row 3 failed");
  EXPECT_EQ(shards, 50);
}

TEST(Sharder, CountsRowsBeyond32Bits) {
  constexpr int64_t kSize = int64_t{1} << 32;
  int64_t total = 0;
  const Sharder sharder({}, {floats("y", {kBatch})}, {kSize},
                        [&](auto, auto, int64_t rows) { total += rows; });
  sharder.run({}, std::array{Rows{}}, 3 * kSize, nullptr);
  EXPECT_EQ(total, 3 * kSize);
}

TEST(Sharder, RefusesWhatItCannotShard) {
  const Value x = floats("x", {kBatch});
  EXPECT_ERROR(Sharder({x}, {x}, {0}, {}), "at least 1");
  EXPECT_ERROR(Sharder({x}, {floats("total", {1})}, {4}, {}), "'total' has no batch axis");
  EXPECT_ERROR(Sharder({floats("z", {kBatch, Value::kVaries})}, {x}, {4}, {}), "not fully known");
  EXPECT_ERROR(Sharder({x}, {x}, {4}, {}).run({}, {}, 1, nullptr), "takes 1 input(s)");
}

TEST(Batch, EveryInputIsChecked) {
  const std::vector values = {floats("reward", {kBatch}), floats("x", {2, kBatch, 3}),
                              floats("table", {4})};
  const auto batch = [&](const Shape& a, const Shape& b, const Shape& c,
                         DType dtype = DType::kFloat32) {
    return batch_of(values, std::vector{Tensor::empty(dtype, a), Tensor::empty(DType::kFloat32, b),
                                        Tensor::empty(DType::kFloat32, c)});
  };
  EXPECT_EQ(batch({10}, {2, 10, 3}, {4}), 10);
  EXPECT_ERROR(batch({4}, {2, 10, 3}, {4}), "'x' has a batch of 10, but 'reward' has one of 4");
  EXPECT_ERROR(batch({}, {2, 1, 3}, {4}), "'reward' must be float32 [batch], not float32 []");
  EXPECT_ERROR(batch({5}, {3, 5, 2}, {4}), "must be float32 [2, batch, 3], not float32 [3, 5, 2]");
  EXPECT_ERROR(batch({5}, {2, 5, 3}, {5}), "'table' must be float32 [4]");
  EXPECT_ERROR(batch({5}, {2, 5, 3}, {4}, DType::kInt32), "not int32 [5]");
}

}  // namespace
}  // namespace elf
