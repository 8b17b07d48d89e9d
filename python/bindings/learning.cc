#include "collectors/action_distribution.h"
#include "collectors/advantages.h"
#include "elf_core/error.h"
#include "elf_core/registry.h"
#include "python/bindings/bindings.h"

namespace elf::python {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;

const std::uint8_t* bytes_of(const Array<bool>& flags) {
  return reinterpret_cast<const std::uint8_t*>(flags.data());
}

// Policies with the masks and the actions that they are scored on, a row for each.
class Decisions {
 public:
  Decisions(const ActionDistribution& distribution, Array<float> policy,
            std::optional<Array<bool>> legal, std::optional<Array<std::int32_t>> choices,
            std::optional<Array<float>> reals)
      : distribution_(distribution),
        policy_(std::move(policy)),
        legal_(std::move(legal)),
        choices_(std::move(choices)),
        reals_(std::move(reals)),
        rows_(policy_.ndim() > 0 ? policy_.shape(0) : 0) {
    const ActionSpace& space = distribution.space();
    const auto size = [](const auto& array) { return array ? array->size() : 0; };
    require(policy_.size() == rows_ * distribution.size(), "the policy must be {} numbers a row",
            distribution.size());
    require((!legal_ || legal_->size() == rows_ * space.mask_size()) &&
                size(choices_) == rows_ * std::ssize(space.choices()) &&
                size(reals_) == rows_ * std::ssize(space.reals()),
            "the masks or the actions do not fit {} rows of policies", rows_);
    const std::vector<std::uint8_t> all(rows_, 1);
    const auto fault = space.find_illegal(choices_ ? choices_->data() : nullptr, nullptr,
                                          all.data(), static_cast<int>(rows_));
    if (fault) fail("row {}: {}", fault->row, fault->text);
  }

  py::tuple score() const {
    Array<float> log_probs(rows_);
    Array<float> entropies(rows_);
    float* log_prob = log_probs.mutable_data();
    float* entropy = entropies.mutable_data();
    for_each_row([&](std::int64_t row, auto... decision) {
      const ActionDistribution::Score score = distribution_.score(decision...);
      log_prob[row] = score.log_prob;
      entropy[row] = score.entropy;
    });
    return py::make_tuple(log_probs, entropies);
  }

  Array<float> gradient(const Array<float>& log_prob, const Array<float>& entropy) const {
    require(log_prob.size() == rows_ && entropy.size() == rows_, "the weights do not fit the rows");
    Array<float> result(std::vector(policy_.shape(), policy_.shape() + policy_.ndim()));
    float* out = result.mutable_data();
    for_each_row([&](std::int64_t row, auto... decision) {
      distribution_.gradient(decision..., {log_prob.data()[row], entropy.data()[row]},
                             out + row * distribution_.size());
    });
    return result;
  }

 private:
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    const ActionSpace& space = distribution_.space();
    const std::size_t choice_count = space.choices().size();
    const std::size_t real_count = space.reals().size();
    const std::int32_t* choices = choices_ ? choices_->data() : nullptr;
    const float* reals = reals_ ? reals_->data() : nullptr;
    for (std::int64_t row = 0; row < rows_; ++row) {
      visit(row, policy_.data() + row * distribution_.size(),
            legal_ ? bytes_of(*legal_) + row * space.mask_size() : nullptr,
            Action{{choices + row * choice_count, choice_count},
                   {reals + row * real_count, real_count}});
    }
  }

  const ActionDistribution& distribution_;
  Array<float> policy_;
  std::optional<Array<bool>> legal_;
  std::optional<Array<std::int32_t>> choices_;
  std::optional<Array<float>> reals_;
  std::int64_t rows_;
};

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
  py::class_<ActionDistribution>(module, "Distribution").def(py::init([](const GameType& type) {
    return ActionDistribution(type.spec());
  }));
  py::class_<Decisions>(module, "Decisions")
      .def(py::init<const ActionDistribution&, Array<float>, std::optional<Array<bool>>,
                    std::optional<Array<std::int32_t>>, std::optional<Array<float>>>(),
           py::keep_alive<1, 2>())
      .def("score", &Decisions::score)
      .def("gradient", &Decisions::gradient);
  module.def("advantages", advantages);
}

}  // namespace elf::python
