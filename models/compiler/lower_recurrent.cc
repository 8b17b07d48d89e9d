// LSTM and GRU cells, and their layers, unrolled over time.

#include "models/compiler/operands.h"

namespace elf {
namespace {

using std::int64_t;
using Values = std::vector<int>;
using Is = cpu::Activation::Kind;

class Cell {
 public:
  // `weights` are those of the input and of the state, and then their biases if it has any.
  Cell(Builder& builder, std::span<const Tensor> weights) : build_(builder), weights_(weights) {
    for (int n = 0; n < 2; ++n) matrices_[n] = builder.matrix(weights[n]);
  }

  int project(int x, int side = 0) const {
    const int y = build_.linear(x, matrices_[side]);
    if (weights_.size() == 2) return y;
    const Tensor& bias = weights_[2 + side];
    build_.charge(bias.size());
    return build_.scale(y, Constant::scalar(1),
                        {bias.shape, {bias.data<float>(), bias.data<float>() + bias.size()}});
  }

  // From the projected input and the state, which is h and c for an LSTM and h for a GRU.
  Values step(int projected, const Values& state) const {
    const int axis = build_.rank(state[0]) - 1;
    const int64_t size = build_.shape(state[0]).back();
    require(matrices_[1]->outputs == size * std::ssize(state) + 2 * size,
            "its weights do not fit its state");
    const auto part = [&](int x, int n) { return build_.slice(x, axis, n * size, size); };
    const auto gate = [&](int x, Is kind = Is::kSigmoid) { return build_.activate(x, {kind}); };
    const int recalled = project(state[0], 1);
    const int both = build_.add(projected, recalled);
    if (state.size() == 2) {
      const int kept = build_.multiply(gate(part(both, 1)), state[1]);
      const int cell =
          build_.add(kept, build_.multiply(gate(part(both, 0)), gate(part(both, 2), Is::kTanh)));
      return {build_.multiply(gate(part(both, 3)), gate(cell, Is::kTanh)), cell};
    }
    const int reset = build_.multiply(gate(part(both, 0)), part(recalled, 2));
    const int fresh = gate(build_.add(part(projected, 2), reset), Is::kTanh);
    const int change = build_.combine({cpu::Binary::Kind::kSubtract}, state[0], fresh);
    return {build_.add(fresh, build_.multiply(gate(part(both, 1)), change))};
  }

 private:
  Builder& build_;
  std::span<const Tensor> weights_;
  std::array<std::shared_ptr<const Filters>, 2> matrices_;
};

Values cell(const Operands& o) {
  Operands::require_batch_before(-1, o.value("input"));
  std::vector<Tensor> weights = {o.weight("w_ih"), o.weight("w_hh")};
  if (!o.is_none("b_ih") || !o.is_none("b_hh"))
    weights.insert(weights.end(), {o.weight("b_ih"), o.weight("b_hh")});
  const Cell one(o.build, weights);
  return one.step(one.project(o.tensor("input")), o.tensors("hx"));
}

// Returns h for every time, and leaves the last state.
int unroll(Builder& build, const Cell& cell, int x, bool backwards, Values& state) {
  const int projected = cell.project(x);
  const int64_t times = build.shape(x)[0];
  Values outputs(times);
  for (int64_t n = 0; n < times; ++n) {
    const int64_t time = backwards ? times - 1 - n : n;
    state = cell.step(build.slice(projected, 0, time, 1), state);
    outputs[time] = state[0];
  }
  return build.concat(outputs, 0);
}

Values layers(const Operands& o) {
  Builder& build = o.build;
  const bool batch_first = o.flag("batch_first");
  require(
      o.value("input").shape.size() == 3 && o.value("input").batch_axis() == (batch_first ? 0 : 1),
      "its sequences are not the rows of the batch");
  require(!o.flag("train") || o.number("dropout") == 0, "it has dropout");
  const std::vector<Tensor> weights = o.weights("params");
  const int64_t each = o.flag("has_biases") ? 4 : 2;
  const int64_t directions = o.flag("bidirectional") ? 2 : 1;
  const int64_t depth = o.integer("num_layers");
  require(depth > 0 && depth == std::ssize(weights) / (each * directions) &&
              weights.size() % (each * directions) == 0,
          "it has projections");

  const Values first = o.tensors("hx");
  std::vector<Values> last(first.size());
  int x = batch_first ? build.swap_axes(o.tensor("input"), 0, 1) : o.tensor("input");
  for (int64_t layer = 0; layer < depth; ++layer) {
    Values outputs;
    for (int64_t index = layer * directions; index < (layer + 1) * directions; ++index) {
      Values state;
      for (const int all : first) state.push_back(build.slice(all, 0, index, 1));
      const Cell one(build, std::span(weights).subspan(index * each, each));
      outputs.push_back(unroll(build, one, x, !outputs.empty(), state));
      for (std::size_t n = 0; n < last.size(); ++n) last[n].push_back(state.at(n));
    }
    x = build.concat(outputs, 2);
  }
  Values results = {batch_first ? build.swap_axes(x, 0, 1) : x};
  for (const Values& states : last) results.push_back(build.concat(states, 0));
  return results;
}

}  // namespace

Lowerings recurrent_lowerings() {
  return {{"gru.input", layers}, {"gru_cell", cell}, {"lstm.input", layers}, {"lstm_cell", cell}};
}

}  // namespace elf
