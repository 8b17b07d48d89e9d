#include "models/gpu/gpu_plan.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "elf_core/error.h"

namespace elf::gpu {

using std::int64_t;

struct Lane {
  // What it may be used for.
  struct Key {
    bool operator==(const Key&) const = default;

    const Gpu* gpu;
    std::size_t segment;
    int64_t rows;
    std::vector<std::pair<DType, bool>> formats;  // By input: the dtype, and whether channels last.
  };

  Key key;
  // The original of the constants that it holds.
  std::weak_ptr<std::byte> weights{};
  std::tuple<std::size_t, int64_t> room{};  // For constants and scratch.
  Workspace workspace{};
  std::vector<Gpu::Memory> ports{};
  Recording recording{};
  Gpu::Handle stream{};
  Gpu::Handle graph{};
};

class LanePool {
 public:
  // Prefers one that holds the weights. If none is idle, the result has only its key.
  Lane take(const Lane::Key& key, const Gpu::Memory& weights) {
    const std::scoped_lock lock(mutex_);
    auto best = idle_.end();
    for (auto lane = idle_.begin(); lane != idle_.end(); ++lane) {
      if (lane->key == key && (best == idle_.end() || lane->weights.lock() == weights)) best = lane;
    }
    if (best == idle_.end()) return {key};
    Lane lane = std::move(*best);
    idle_.erase(best);
    return lane;
  }

  void give_back(Lane lane) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(lane));
  }

 private:
  std::mutex mutex_;
  std::list<Lane> idle_;
};

std::shared_ptr<LanePool> make_lane_pool() { return std::make_shared<LanePool>(); }

namespace {

// Sixteen bits do not hold every index or count.
Precision precision_for(Precision wanted, const Routine& routine, std::span<const Value> inputs,
                        std::span<const Value> outputs) {
  const auto is_integer = [](const Value& value) {
    return value.dtype == DType::kInt32 || value.dtype == DType::kInt64;
  };
  const auto looks_up = [](const Step& step) { return step.as<Step::Lookup>() != nullptr; };
  const bool exact = std::ranges::any_of(inputs, is_integer) ||
                     std::ranges::any_of(outputs, is_integer) ||
                     std::ranges::any_of(routine.steps, looks_up);
  return exact ? Precision::kFloat32 : wanted;
}

int64_t piece_of(const Value& value) {
  return value.batch_axis() < 0 ? 0 : value.row_size() / value.pieces();
}

Gpu::Transfer transfer_of(const Value& value, const Rows& from, const Rows& to, int64_t rows) {
  const std::size_t size = dtype_size(from.dtype);
  const std::size_t piece = piece_of(value) * size;
  if (piece == 0) return {to.data, from.data, value.row_size() * size};
  return {to.data,
          from.data,
          rows * piece,
          static_cast<std::size_t>(value.pieces()),
          to.capacity * piece,
          from.capacity * piece};
}

}  // namespace

GpuPlan::GpuPlan(const Gpu& gpu, Precision precision, const Routine& routine,
                 std::vector<Value> inputs, std::vector<Value> outputs, std::vector<int64_t> sizes,
                 std::shared_ptr<LanePool> pool, std::size_t number)
    : gpu_(gpu),
      routine_(routine),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      precision_(precision_for(precision, routine, inputs_, outputs_)),
      towers_(routine, precision_ == Precision::kFloat32 ? 0 : gpu.size().shared_bytes),
      constants_(gpu, precision_, routine, towers_.memory),
      sizes_(std::move(sizes)),
      pool_(std::move(pool)),
      number_(number) {
  constexpr int64_t kMostRows = 4096;
  constexpr int64_t kMostScratch = 512 << 20;
  if (sizes_.empty()) {
    sizes_ = {1};
    for (int64_t rows = 8; rows <= kMostRows && scratch_bytes(rows) <= kMostScratch; rows *= 2)
      sizes_.push_back(rows);
  }
  std::ranges::sort(sizes_);
}

int64_t GpuPlan::scratch_bytes(int64_t rows) const {
  return towers_.memory.starts.back() * rows * bytes_of(precision_);
}

// A lane of other weights keeps its graph, unless their layouts differ.
bool GpuPlan::adopt(Lane& lane) const {
  return lane.room == std::tuple(constants_.bytes, scratch_bytes(lane.key.rows)) &&
         lane.ports.size() == routine_.reads.size() + routine_.writes.size() &&
         lane.recording == Recording::of(routine_, towers_, constants_, lane.workspace);
}

void GpuPlan::build(Lane& lane) const {
  lane = {lane.key};
  const int64_t rows = lane.key.rows;
  const std::size_t steps = routine_.steps.size();
  lane.room = {constants_.bytes, scratch_bytes(rows)};
  lane.workspace = {precision_,
                    static_cast<int>(rows),
                    gpu_.allocate(constants_.bytes),
                    gpu_.allocate(scratch_bytes(rows)),
                    gpu_.allocate(steps * sizeof(Tower::Layer)),
                    gpu_.allocate(steps * rows * sizeof(float)),
                    {}};
  const auto add_port = [&](const Value& value, const Form& form, DType dtype, bool channels_last) {
    const int64_t elements = value.row_size() * (value.batch_axis() < 0 ? 1 : rows);
    lane.workspace.ports.push_back(
        {lane.ports.emplace_back(gpu_.allocate(elements * dtype_size(dtype))).get(), dtype,
         static_cast<int>(piece_of(value)), static_cast<int>(form.after),
         channels_last ? static_cast<int>(value.shape[1]) : 1});
  };
  for (const Routine::Transfer& read : routine_.reads) {
    const auto [dtype, channels_last] = lane.key.formats[read.port];
    add_port(inputs_[read.port], read.form, dtype, channels_last);
  }
  for (const Routine::Transfer& write : routine_.writes) {
    const Value& value = outputs_[write.port];
    add_port(value, write.form, value.dtype.value_or(DType::kFloat32), false);
  }
  lane.recording = Recording::of(routine_, towers_, constants_, lane.workspace);
  lane.stream = gpu_.make_stream();
  lane.graph = gpu_.make_graph(lane.recording.calls);
  const auto layers = std::as_bytes(std::span(lane.recording.layers));
  if (!layers.empty())
    gpu_.copy(lane.stream.get(), {lane.workspace.layers.get(), layers.data(), layers.size()});
}

// The rows past `rows` hold what they did before. No row influences another.
void GpuPlan::run(std::span<const Rows> inputs, std::span<const Rows> outputs, int64_t rows) const {
  Lane::Key key{&gpu_, number_, *std::ranges::lower_bound(sizes_, rows), {}};
  for (const Rows& input : inputs) key.formats.emplace_back(input.dtype, input.channels_last);
  Lane lane = pool_->take(key, constants_.memory);
  if (lane.weights.lock() != constants_.memory) {
    if (!adopt(lane)) build(lane);
    gpu_.copy(lane.stream.get(),
              {lane.workspace.constants.get(), constants_.memory.get(), constants_.bytes});
    lane.weights = constants_.memory;
  }

  void* stream = lane.stream.get();
  auto port = lane.workspace.ports.begin();
  const auto next_port = [&] {
    const Port& ours = *port++;
    return Rows{ours.data, ours.dtype, key.rows};
  };
  for (const Routine::Transfer& read : routine_.reads)
    gpu_.copy(stream, transfer_of(inputs_[read.port], inputs[read.port], next_port(), rows));
  gpu_.replay(stream, lane.graph.get());
  for (const Routine::Transfer& write : routine_.writes) {
    const Rows ours = next_port();
    const Rows& theirs = outputs[write.port];
    if (theirs.data == nullptr) continue;
    require(theirs.dtype == ours.dtype, "'{}' is {}, which does not fit its memory",
            outputs_[write.port].name, outputs_[write.port].text());
    gpu_.copy(stream, transfer_of(outputs_[write.port], ours, theirs, rows));
  }
  gpu_.wait(stream);
  check_lookups(lane, rows);
  pool_->give_back(std::move(lane));
}

void GpuPlan::check_lookups(const Lane& lane, int64_t rows) const {
  for (const Call& call : lane.recording.calls) {
    const auto* lookup = std::get_if<Lookup>(&call);
    if (lookup == nullptr) continue;
    std::vector<float> faults(rows);
    gpu_.copy(lane.stream.get(), {faults.data(), lookup->faults, rows * sizeof(float)});
    gpu_.wait(lane.stream.get());
    for (const float index : faults)
      require(index == 0, "index {} is outside an embedding of {} rows", index, lookup->entries);
  }
}

}  // namespace elf::gpu
