#include "models/plan.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "kernels/cpu/product.h"
#include "models/fuse.h"
#include "models/packing.h"

namespace elf {
namespace {

constexpr int kLargestGroup = 72;
constexpr std::int64_t kMostFloatsInFlight = 1 << 20;

}  // namespace

Plan::Plan(const Graph& graph, std::vector<Step> steps, std::span<const int> inputs,
           std::span<const int> outputs)
    : group_(kLargestGroup) {
  for (Step& step : fuse(std::move(steps), outputs)) {
    Stage& stage = stages_.emplace_back();
    const std::vector<float> weights = std::move(step.weights);
    stage.step = std::move(step);
    std::ranges::copy(weights, stage.weights.reserve(std::ssize(weights)));
    if (stage.step.layout && stage.step.geometry) {
      stage.convolution = cpu::Convolution::make(*stage.step.layout, stage.weights.data(),
                                                 *stage.step.geometry, 1 << 20);
      if (stage.convolution->is_winograd()) {
        group_ = std::min(group_, stage.convolution->preferred_boards());
      }
    }
  }
  place_values(graph, inputs, outputs);
  group_ = static_cast<int>(
      std::clamp<std::int64_t>(kMostFloatsInFlight / slot_offsets_.back(), 1, group_));
}

// A value takes a free slot when it is made, and frees it after its last reader.
void Plan::place_values(const Graph& graph, std::span<const int> inputs,
                        std::span<const int> outputs) {
  std::map<int, const Stage*> last_reader;
  for (const Stage& stage : stages_) {
    last_reader[stage.step.input] = &stage;
    if (stage.step.residual) last_reader[*stage.step.residual] = &stage;
  }
  for (const int value : outputs) last_reader[value] = nullptr;

  std::map<int, Place> places;
  std::vector<int> free_slots;
  std::vector<std::int64_t> sizes;
  const auto take = [&](int value) {
    if (free_slots.empty()) {
      free_slots.push_back(static_cast<int>(sizes.size()));
      sizes.push_back(0);
    }
    const Place place{value, free_slots.back(), Form::of(graph.values[value])};
    free_slots.pop_back();
    sizes[place.slot] = std::max(sizes[place.slot], (place.form.size() + 15) / 16 * 16);
    return places[value] = place;
  };
  const auto release = [&](const Place& place, const Stage& stage) {
    if (last_reader[place.value] != &stage) return;
    last_reader[place.value] = nullptr;
    free_slots.push_back(place.slot);
  };

  for (const int value : inputs) inputs_.push_back(take(value));
  for (Stage& stage : stages_) {
    stage.input = places.at(stage.step.input);
    if (stage.step.residual) stage.residual = places.at(*stage.step.residual);
    // A convolution reads each element of its residual just before it writes the same one of its
    // output, so they may share memory. A tower then needs two slots in all.
    if (stage.convolution && stage.convolution->is_winograd() && stage.residual &&
        stage.residual->value != stage.input.value) {
      release(*stage.residual, stage);
    }
    stage.output = take(stage.step.output);
    release(stage.input, stage);
    if (stage.residual) release(*stage.residual, stage);
  }
  for (const int value : outputs) outputs_.push_back(places.at(value));

  slot_offsets_.resize(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), slot_offsets_.begin() + 1);
}

void Plan::run(std::span<const Tensor> values, std::int64_t begin, std::int64_t end) const {
  thread_local Floats memory;
  float* scratch = memory.reserve(slot_offsets_.back() * group_);
  for (std::int64_t groups = (end - begin + group_ - 1) / group_; groups > 0; --groups) {
    const std::int64_t rows = (end - begin + groups - 1) / groups;
    for (const Place& input : inputs_) {
      pack_rows(values[input.value], begin, rows, input.form, address(scratch, input));
    }
    for (const Stage& stage : stages_) run_stage(stage, scratch, rows);
    for (const Place& output : outputs_) {
      const Form& form = output.form;
      unpack_rows(address(scratch, output), rows, form,
                  values[output.value].data<float>() + begin * form.channels * form.cells);
    }
    begin += rows;
  }
}

void Plan::run_stage(const Stage& stage, float* scratch, std::int64_t rows) const {
  const Step& step = stage.step;
  const Form& form = stage.output.form;
  const float* x = address(scratch, stage.input);
  float* y = address(scratch, stage.output);

  cpu::Epilogue epilogue{.relu = step.activation == Step::Activation::kRelu};
  if (stage.residual) epilogue.residual = address(scratch, *stage.residual);
  if (step.affine) {
    epilogue.gain = step.affine->gain.data();
    epilogue.bias = step.affine->bias.data();
    if (!step.affine->classes.empty()) epilogue.classes = step.affine->classes.data();
  }

  if (stage.convolution) {
    stage.convolution->run(x, epilogue, y, rows, {});
  } else {
    if (step.layout)
      cpu::multiply(*step.layout, stage.weights.data(), nullptr, x, y, rows * form.cells);
    if (step.core == Step::Core::kReshape) reshape_rows(x, rows, stage.input.form, form, y);
    cpu::apply_epilogue(epilogue, {rows, form.cells, form.padded()},
                        step.core == Step::Core::kNone ? x : y, y);
  }
  if (step.activation != Step::Activation::kNone && !epilogue.relu) {
    cpu::activate(step.activation, y, y, rows * form.size());
  }
}

}  // namespace elf
