#include "collectors/advantages.h"
#include "collectors/policy_loss.h"
#include "elf_core/error.h"
#include "elf_core/registry.h"
#include "models/backprop.h"
#include "python/bindings/bindings.h"

namespace elf::python {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;

const std::uint8_t* bytes_of(const Array<bool>& flags) {
  return reinterpret_cast<const std::uint8_t*>(flags.data());
}

// Reads the arrays of a dict of frames, and keeps them alive.
class FrameReader {
 public:
  FrameReader(const ActionDistribution& distribution, py::dict frames, const Array<float>& policy)
      : space_(distribution.space()),
        frames_(std::move(frames)),
        rows_(policy.size() / distribution.size()) {}

  std::int64_t rows() const { return rows_; }

  template <class T>
  const T* get(const char* key, std::int64_t width = 1) {
    if (width == 0) return nullptr;
    const auto array = frames_[key].cast<Array<T>>();
    require(array.size() == rows_ * width, "'{}' does not fit {} policies", key, rows_);
    kept_.push_back(array);
    return array.data();
  }

  const std::uint8_t* flags(const char* key, std::int64_t width = 1) {
    return reinterpret_cast<const std::uint8_t*>(get<bool>(key, width));
  }

  const std::uint8_t* legal() {
    return flags("legal", frames_.contains("legal") ? space_.mask_size() : 0);
  }

  Actions actions() {
    const Actions taken{get<std::int32_t>("action", std::ssize(space_.choices())),
                        get<float>("real_action", std::ssize(space_.reals()))};
    const std::vector<std::uint8_t> all(rows_, 1);
    const auto fault =
        space_.find_illegal(taken.choices, nullptr, all.data(), static_cast<int>(rows_));
    if (fault) fail("row {}: {}", fault->row, fault->text);
    return taken;
  }

 private:
  const ActionSpace& space_;
  py::dict frames_;
  std::int64_t rows_;
  std::vector<py::array> kept_;
};

Array<float> log_probs(const ActionDistribution& distribution, const py::dict& frames,
                       const Array<float>& policy) {
  FrameReader reader(distribution, frames, policy);
  const std::uint8_t* legal = reader.legal();
  const Actions actions = reader.actions();
  const ActionSpace& space = distribution.space();
  Array<float> result(reader.rows());
  float* out = result.mutable_data();
  for (std::int64_t row = 0; row < reader.rows(); ++row) {
    out[row] = distribution.log_prob(policy.data() + row * distribution.size(),
                                     space.mask_at(legal, row), space.action_at(actions, row));
  }
  return result;
}

py::tuple loss(const ActionDistribution& distribution, const py::dict& frames,
               const Array<float>& policy, const Array<float>& value,
               const std::array<double, 3>& weights, float clip) {
  FrameReader reader(distribution, frames, policy);
  require(value.size() == reader.rows(), "there must be one value for each policy");
  const Lessons lessons{reader.rows(),
                        policy.data(),
                        value.data(),
                        reader.legal(),
                        reader.actions(),
                        reader.get<float>("log_prob"),
                        reader.get<float>("_advantage"),
                        reader.get<float>("_target"),
                        reader.flags("_counted")};
  Array<float> by_policy({reader.rows(), std::int64_t{distribution.size()}});
  Array<float> by_value(reader.rows());
  const LossTerms sums =
      differentiate_loss(distribution, lessons, {weights[0], weights[1], weights[2]}, clip,
                         by_policy.mutable_data(), by_value.mutable_data());
  return py::make_tuple(by_policy, by_value, py::make_tuple(sums.policy, sums.value, sums.entropy));
}

std::vector<Tensor> tensors_of(const std::vector<py::array>& arrays) {
  std::vector<Tensor> tensors;
  tensors.reserve(arrays.size());
  for (const py::array& array : arrays) {
    tensors.push_back((array.flags() & py::array::c_style) != 0 ? borrow(array) : copy_of(array));
  }
  return tensors;
}

Backprop make_backprop(const Model& model, const py::dict& arrays) {
  std::map<std::string, Backprop::Parameter> parameters;
  for (const auto& [name, pair] : arrays) {
    const Tensor value = borrow(pair[py::int_(0)]);
    const Tensor gradient = borrow(pair[py::int_(1)]);
    require(value.dtype == DType::kFloat32 && gradient.dtype == value.dtype &&
                gradient.shape == value.shape,
            "a parameter and its gradient must be float32, and of one shape");
    parameters[name.cast<std::string>()] = {value.data<float>(), gradient.data<float>(),
                                            value.size()};
  }
  return {model, parameters};
}

py::tuple advantages(const Array<float>& rewards, const Array<bool>& terminated,
                     const Array<bool>& truncated, const Array<float>& values,
                     const std::optional<Array<float>>& ratios, float gamma, float lambda,
                     float max_ratio) {
  require(rewards.ndim() == 2 && rewards.shape(0) > 0, "the rewards must be [frames, players]");
  const std::int64_t frames = rewards.shape(0);
  const std::int64_t players = rewards.shape(1);
  for (const py::array& array : {py::array(terminated), py::array(truncated), py::array(values),
                                 py::array(ratios.value_or(values))}) {
    require(array.ndim() == 2 && array.shape(0) == frames && array.shape(1) == players,
            "every array must be [{}, {}], as the rewards are", frames, players);
  }
  Array<float> result({frames - 1, players});
  Array<float> targets({frames - 1, players});
  estimate_advantages({frames, players, rewards.data(), bytes_of(terminated), bytes_of(truncated),
                       values.data(), ratios ? ratios->data() : nullptr},
                      {gamma, lambda, max_ratio}, result.mutable_data(), targets.mutable_data());
  return py::make_tuple(result, targets);
}

}  // namespace

void bind_learning(py::module_& module) {
  py::class_<ActionDistribution>(module, "Distribution")
      .def(py::init([](const GameType& type) { return ActionDistribution(type.spec()); }))
      .def("log_probs", log_probs)
      .def("loss", loss);
  py::class_<Backprop>(module, "Backprop")
      .def(py::init(&make_backprop), py::keep_alive<1, 3>())
      .def("forward",
           [](Backprop& backprop, const std::vector<py::array>& arrays) {
             const std::vector<Tensor> inputs = tensors_of(arrays);
             py::list outputs;
             for (const Tensor& output : backprop.forward(inputs)) outputs.append(to_numpy(output));
             return outputs;
           })
      .def("backward", [](Backprop& backprop, const std::vector<py::array>& gradients) {
        backprop.backward(tensors_of(gradients));
      });
  module.def("advantages", advantages);
}

}  // namespace elf::python
