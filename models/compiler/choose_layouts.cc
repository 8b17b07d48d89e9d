#include "models/compiler/choose_layouts.h"

#include <algorithm>
#include <bit>
#include <map>

#include "elf_core/error.h"
#include "models/compiler/view.h"

namespace elf {
namespace {

using std::int64_t;
using Source = View::Source;

Affine affine_for(const Step::Scale& scale, const Shape& shape, int axis) {
  const Form form = Form::along(shape, axis);
  // For each constant, the distance between its channels, and where each cell starts in it.
  std::array<int64_t, 2> step{};
  std::array<IndexMap, 2> starts;
  const std::array constants = {&scale.gain, &scale.bias};
  bool by_cell = false;
  for (int n = 0; n < 2; ++n) {
    const Shape strides = broadcast_strides(constants[n]->shape, shape);
    Shape cells = shape;
    cells[axis] = 1;
    step[n] = strides[axis];
    starts[n] = strided_map(cells, strides);
    by_cell |= starts[n].back() != 0;
  }
  Affine affine;
  std::map<std::vector<std::uint32_t>, int> numbers;  // By bits, since NaN has no order.
  std::vector<std::uint32_t> key(2 * form.channels);
  for (int64_t cell = 0; cell < (by_cell ? form.cells() : 1); ++cell) {
    const auto value = [&](int n, int64_t c) {
      return constants[n]->values[starts[n][cell] + c * step[n]];
    };
    for (int64_t at = 0; at < std::ssize(key); ++at)
      key[at] = std::bit_cast<std::uint32_t>(value(static_cast<int>(at % 2), at / 2));
    const auto [entry, is_new] = numbers.try_emplace(key, numbers.size());
    if (by_cell) affine.classes.push_back(entry->second);
    for (int64_t c = 0; is_new && c < form.padded(); ++c) {
      affine.gain.push_back(c < form.channels ? value(0, c) : 0);
      affine.bias.push_back(c < form.channels ? value(1, c) : 0);
    }
  }
  return affine;
}

// Continues the last run with an element if it can, and otherwise starts one.
void extend(std::vector<cpu::Run>& runs, std::int32_t source, std::int32_t offset) {
  if (!runs.empty() && runs.back().source == source) {
    cpu::Run& run = runs.back();
    if (run.length == 1) run.stride = offset - run.start;
    if (offset == run.start + int64_t{run.length} * run.stride) {
      ++run.length;
      return;
    }
  }
  runs.push_back({source, offset, 0, 1});
}

class Chooser {
 public:
  Chooser(const std::vector<Shape>& shapes, std::span<const int> inputs) : shapes_(shapes) {
    for (int port = 0; port < std::ssize(inputs); ++port) {
      views_[inputs[port]] = whole({Form::along(shapes[inputs[port]], Form::kFlat), kUnread, port});
    }
  }

  void add(Step step) {
    const Shape& shape = shapes_[step.output];
    if (const auto* shuffle = step.as<Step::Shuffle>()) {
      std::vector<View> parts;
      parts.reserve(step.inputs.size());
      for (const int value : step.inputs) parts.push_back(views_.at(value));
      views_[step.output] =
          shuffle->indices.empty() ? parts[0] : View::pick(parts, shuffle->indices);
      return;
    }
    if (scale_on_reading(step)) return;
    const int axis = step.axis != Step::kAnyAxis ? step.axis : cheapest_axis(step);
    const Form form = Form::along(shape, axis);
    if (auto* binary = std::get_if<cpu::Binary>(&step.core)) {
      for (int n = 0; n < 2; ++n)
        step.inputs[n] = broadcast(step.inputs[n], shape, axis, binary->one_cell[n]);
      if (binary->kind == cpu::Binary::Kind::kAdd && binary->one_cell == std::array{false, false}) {
        step.residual = step.inputs[1];
        step.inputs.pop_back();
        step.core = Step::Copy{};
      }
    } else {
      const int input_axis = step.as<Step::Lookup>() != nullptr ? Form::kFlat : axis;
      for (int& input : step.inputs)
        input = buffer_of(input, Form::along(shapes_[input], input_axis));
    }
    if (const auto* scale = step.as<Step::Scale>()) {
      step.affine = affine_for(*scale, shape, axis);
      step.core = Step::Copy{};
    }
    const int value = std::exchange(step.output, new_buffer(form));
    views_[value] = whole({form, step.output});
    routine_.steps.push_back(std::move(step));
  }

  Routine finish(std::span<const int> outputs) && {
    for (int port = 0; port < std::ssize(outputs); ++port) {
      const View& view = views_.at(outputs[port]);
      const Form form = view.sources ? Form::along(shapes_[outputs[port]], Form::kFlat)
                                     : stores_[view.store].form;
      routine_.writes.push_back({port, buffer_of(outputs[port], form), form});
    }
    return std::move(routine_);
  }

 private:
  static constexpr int kUnread = -1;

  struct Store {
    Form form;
    int buffer;
    int port = kUnread;  // If it is an input, which has a buffer only once a Gather needs one.
    float factor = 1;
    IndexMap offsets{};  // The form's, once they are needed.
  };

  View whole(Store store) {
    stores_.push_back(std::move(store));
    return {stores_.back().form.elements(), static_cast<std::int32_t>(stores_.size() - 1)};
  }

  bool is_input(const View& view) const {
    return view.store != Source::kZero && stores_[view.store].port != kUnread;
  }

  int new_buffer(const Form& form) {
    require(form.size() <= std::numeric_limits<std::int32_t>::max(), "a padded value is too large");
    routine_.buffers.push_back(form);
    return static_cast<int>(routine_.buffers.size()) - 1;
  }

  std::int32_t offset_of(Source source) {
    if (source.store == Source::kZero) return 0;
    Store& store = stores_[source.store];
    if (store.offsets.empty()) store.offsets = store.form.offsets();
    return store.offsets[source.element];
  }

  // An image's division by 255 joins its conversion to floats.
  bool scale_on_reading(const Step& step) {
    const auto* scale = step.as<Step::Scale>();
    if (scale == nullptr || scale->gain.values.size() != 1 ||
        scale->bias.values != std::vector{0.0F})
      return false;
    const View view = views_.at(step.inputs[0]);
    if (!is_input(view)) return false;
    const Store input = stores_[view.store];
    View scaled = whole({input.form, kUnread, input.port, input.factor * scale->gain.values[0]});
    if (view.sources) {
      IndexMap elements;
      for (const Source source : *view.sources) elements.push_back(source.element);
      scaled = View::pick(std::span(&scaled, 1), elements);
    }
    views_[step.output] = scaled;
    return true;
  }

  // The axis along which an operand is already contiguous.
  int cheapest_axis(const Step& step) {
    const Shape& shape = shapes_[step.output];
    const Shape strides = row_major_strides(shape);
    const auto last = static_cast<int>(shape.size()) - 1;
    for (const int value : step.inputs) {
      const View& view = views_.at(value);
      if (shapes_[value] != shape || (is_input(view) && !view.sources)) continue;
      for (int axis = last; axis >= 0; --axis) {
        if (!view.sources && Form::along(shape, axis) == stores_[view.store].form) return axis;
      }
      for (int axis = last; axis >= 0; --axis) {
        if (shape[axis] == 1) continue;
        const Source next = view.at(strides[axis]);
        if (next.store == view.at(0).store && offset_of(next) == offset_of(view.at(0)) + 1)
          return axis;
      }
    }
    return last >= 3 ? 1 : last;
  }

  // A buffer that serves as an operand of that shape.
  int broadcast(int value, const Shape& shape, int axis, bool& one_cell) {
    const Form form = Form::along(shape, axis);
    const View view = views_.at(value);
    if (view.size == form.elements()) return buffer_of(value, form);
    one_cell = view.size == form.channels && broadcast_strides(shapes_[value], shape)[axis] != 0;
    if (one_cell) return buffer_of(value, {1, form.channels, 1});
    return place(View::pick(std::span(&view, 1), broadcast_map(shapes_[value], shape)), form);
  }

  int buffer_of(int value, const Form& form) {
    const auto [entry, is_new] = placed_.try_emplace({value, form.before, form.channels});
    if (is_new) entry->second = place(views_.at(value), form);
    return entry->second;
  }

  int read(const Store& input, const Form& as, const Form& form) {
    return routine_.reads.emplace_back(input.port, new_buffer(form), as, input.factor).buffer;
  }

  int place(const View& view, const Form& form) {
    if (!view.sources && is_input(view)) return read(stores_[view.store], form, form);
    if (!view.sources && stores_[view.store].form == form) return stores_[view.store].buffer;

    std::vector<Source> memory(form.size(), {Source::kZero, 0});
    const IndexMap offsets = form.offsets();
    for (int64_t element = 0; element < view.size; ++element)
      memory[offsets[element]] = view.at(element);
    if (view.store != Source::kZero && stores_[view.store].form.elements() == view.size) {
      const Store& store = stores_[view.store];
      const auto all = [&](const auto& agrees) {
        return std::ranges::all_of(offsets,
                                   [&](std::int32_t at) { return agrees(memory[at], at); });
      };
      const auto in_order = [&](Source source, int64_t at) {
        return source.element == at / form.padded() * form.channels + at % form.padded();
      };
      if (is_input(view) && all(in_order))
        return read(store, {form.cells(), form.channels, 1}, form);
      const auto in_place = [&](Source source, int64_t at) { return offset_of(source) == at; };
      if (!is_input(view) && store.form.channels == form.channels && all(in_place))
        return store.buffer;
    }
    return gather(memory, form);
  }

  int gather(const std::vector<Source>& memory, const Form& form) {
    Step step{Step::Gather{}, {}};
    std::map<std::int32_t, std::int32_t> numbers = {{Source::kZero, cpu::Run::kZeros}};
    std::vector<cpu::Run> runs;
    for (const Source source : memory) {
      const auto [entry, is_new] = numbers.try_emplace(source.store, step.inputs.size());
      if (is_new) {
        Store& store = stores_[source.store];
        if (store.buffer == kUnread) store.buffer = read(store, store.form, store.form);
        step.inputs.push_back(store.buffer);
      }
      extend(runs, entry->second, offset_of(source));
    }
    step.core = Step::Gather{std::move(runs)};
    step.output = new_buffer(form);
    return routine_.steps.emplace_back(std::move(step)).output;
  }

  const std::vector<Shape>& shapes_;
  std::map<int, View> views_;  // By value.
  std::vector<Store> stores_;
  std::map<std::tuple<int, int64_t, int64_t>, int> placed_;  // The buffer of a value in a form.
  Routine routine_;
};

}  // namespace

Routine choose_layouts(std::vector<Step> steps, const std::vector<Shape>& shapes,
                       std::span<const int> inputs, std::span<const int> outputs) {
  Chooser chooser(shapes, inputs);
  for (Step& step : steps) chooser.add(std::move(step));
  return std::move(chooser).finish(outputs);
}

}  // namespace elf
