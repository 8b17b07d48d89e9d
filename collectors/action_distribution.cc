#include "collectors/action_distribution.h"

#include <cmath>
#include <numbers>

namespace elf {
namespace {

constexpr float kLogRootTwoPi = 0.918938533F;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The distribution of one choice. It lasts until the thread makes another.
class Softmax {
 public:
  Softmax(const float* policy, const std::uint8_t* legal, const ActionSpace::Choice& choice)
      : logits_(policy + choice.offset), size_(choice.size) {
    thread_local std::vector<float> scratch;
    if (std::ssize(scratch) < size_) scratch.resize(size_);
    weights_ = scratch.data();
    for (int index = 0; index < size_; ++index) {
      const bool allowed = legal == nullptr || legal[choice.offset + index] != 0;
      weights_[index] = allowed ? logits_[index] : -kInfinity;
      likeliest_ = weights_[index] > weights_[likeliest_] ? index : likeliest_;
    }
    const float top = weights_[likeliest_];
    for (int index = 0; index < size_; ++index) {
      total_ += weights_[index] = std::exp(weights_[index] - top);
    }
    share_ = 1 / total_;
    log_total_ = top + std::log(total_);
  }

  int likeliest() const { return likeliest_; }
  float probability(int index) const { return weights_[index] * share_; }
  float log_prob(int index) const { return logits_[index] - log_total_; }
  // p log p, which is 0 for a choice that cannot be.
  float term(int index) const {
    return weights_[index] > 0 ? probability(index) * log_prob(index) : 0;
  }

  float entropy() const {
    float sum = 0;
    for (int index = 0; index < size_; ++index) sum -= term(index);
    return sum;
  }

  int draw(Rng& rng) const {
    const float target = rng.uniform() * total_;
    int passed = 0;
    float sum = 0;
    for (int index = 0; index < size_; ++index) passed += (sum += weights_[index]) < target ? 1 : 0;
    return passed < size_ && weights_[passed] > 0 ? passed : likeliest_;
  }

 private:
  const float* logits_;
  int size_;
  float* weights_;
  int likeliest_ = 0;
  float total_ = 0;
  float share_;
  float log_total_;
};

// The distribution of one number.
class ClippedGaussian {
 public:
  struct Point {
    float log_prob;
    float by_mean;  // Derivatives of the log-probability.
    float by_log_deviation;
  };

  ClippedGaussian(const ActionSpace& space, const float* policy, std::size_t slot)
      : low_(space.reals()[slot].low),
        high_(space.reals()[slot].high),
        mean_(policy[space.mask_size() + slot]),
        deviation_(ActionDistribution::kLeastDeviation +
                   std::exp(policy[space.mask_size() + space.reals().size() + slot])),
        log_deviation_(std::log(deviation_)) {
    if (!std::isfinite(high_ - low_) || high_ == low_) return;
    radius_ = (high_ - low_) / 2;
    centre_ = low_ + radius_;
  }

  float draw(Rng* rng) const {
    float noise = 0;
    if (rng != nullptr) {
      noise = std::sqrt(-2 * std::log(rng->uniform()));
      noise *= std::cos(2 * std::numbers::pi_v<float> * rng->uniform());
    }
    return std::clamp(centre_ + radius_ * (mean_ + deviation_ * noise), low_, high_);
  }

  // The derivative of the log of the deviation by the policy's output for it.
  float freedom() const { return 1 - ActionDistribution::kLeastDeviation / deviation_; }
  float entropy() const { return log_deviation_ + kLogRootTwoPi + 0.5F; }

  Point at(float value) const {
    const float z = ((value - centre_) / radius_ - mean_) / deviation_;
    if (value > low_ && value < high_) {
      return {-z * z / 2 - log_deviation_ - kLogRootTwoPi, z / deviation_, z * z - 1};
    }
    // Further out, the tail would round to zero even as a double.
    const double side = value <= low_ ? -1 : 1;
    const double distance = std::min(side * z, 35.0);
    const double tail = std::erfc(distance / std::numbers::sqrt2) / 2;
    const double hazard = std::exp(-distance * distance / 2 - kLogRootTwoPi) / tail;
    return {static_cast<float>(std::log(tail)), static_cast<float>(side * hazard / deviation_),
            static_cast<float>(distance * hazard)};
  }

 private:
  float low_;
  float high_;
  float mean_;
  float deviation_;
  float log_deviation_;
  float centre_ = 0;
  float radius_ = 1;
};

}  // namespace

float ActionDistribution::sample(const float* policy, const std::uint8_t* legal, Rng* rng,
                                 const Decision& decision) const {
  float log_prob = 0;
  for (std::size_t slot = 0; slot < space_.choices().size(); ++slot) {
    const Softmax softmax(policy, legal, space_.choices()[slot]);
    decision.choices[slot] = rng != nullptr ? softmax.draw(*rng) : softmax.likeliest();
    log_prob += softmax.log_prob(decision.choices[slot]);
  }
  for (std::size_t slot = 0; slot < space_.reals().size(); ++slot) {
    const ClippedGaussian gaussian(space_, policy, slot);
    decision.reals[slot] = gaussian.draw(rng);
    log_prob += gaussian.at(decision.reals[slot]).log_prob;
  }
  return log_prob;
}

float ActionDistribution::log_prob(const float* policy, const std::uint8_t* legal,
                                   const Action& action) const {
  float sum = 0;
  for (std::size_t slot = 0; slot < space_.choices().size(); ++slot) {
    sum += Softmax(policy, legal, space_.choices()[slot]).log_prob(action.choices[slot]);
  }
  for (std::size_t slot = 0; slot < space_.reals().size(); ++slot) {
    sum += ClippedGaussian(space_, policy, slot).at(action.reals[slot]).log_prob;
  }
  return sum;
}

ActionDistribution::Score ActionDistribution::differentiate(const float* policy,
                                                            const std::uint8_t* legal,
                                                            const Action& action,
                                                            float* by_log_prob,
                                                            float* by_entropy) const {
  Score sum;
  for (std::size_t slot = 0; slot < space_.choices().size(); ++slot) {
    const ActionSpace::Choice& choice = space_.choices()[slot];
    const Softmax softmax(policy, legal, choice);
    const float entropy = softmax.entropy();
    for (int index = 0; index < choice.size; ++index) {
      by_log_prob[choice.offset + index] = -softmax.probability(index);
      by_entropy[choice.offset + index] =
          -softmax.probability(index) * entropy - softmax.term(index);
    }
    by_log_prob[choice.offset + action.choices[slot]] += 1;
    sum.log_prob += softmax.log_prob(action.choices[slot]);
    sum.entropy += entropy;
  }
  for (std::size_t slot = 0; slot < space_.reals().size(); ++slot) {
    const ClippedGaussian gaussian(space_, policy, slot);
    const auto point = gaussian.at(action.reals[slot]);
    const std::size_t mean = space_.mask_size() + slot;
    const std::size_t log_deviation = mean + space_.reals().size();
    by_log_prob[mean] = point.by_mean;
    by_log_prob[log_deviation] = point.by_log_deviation * gaussian.freedom();
    by_entropy[mean] = 0;
    by_entropy[log_deviation] = gaussian.freedom();
    sum.log_prob += point.log_prob;
    sum.entropy += gaussian.entropy();
  }
  return sum;
}

}  // namespace elf
