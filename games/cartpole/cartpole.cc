// CartPole: push a cart left or right to keep a pole upright (Barto, Sutton and Anderson, 1983).
// The constants, the Euler step and the limits are those of Gymnasium's CartPole-v1.

#include <array>
#include <cmath>
#include <numbers>

#include "elf_core/registry.h"

namespace elf {
namespace {

constexpr double kGravity = 9.8;
constexpr double kPoleMass = 0.1;
constexpr double kTotalMass = 1.1;
constexpr double kHalfLength = 0.5;
constexpr double kForce = 10;
constexpr double kSeconds = 0.02;
constexpr double kMaxPlace = 2.4;
constexpr double kMaxAngle = 12 * std::numbers::pi / 180;

// Taylor series, which are within 1e-12 up to kMaxAngle, and much quicker than the library's.
double sine(double x) {
  const double square = x * x;
  const double fourth = square * square;
  return x * ((1 - square * (1.0 / 6)) +
              fourth * (1.0 / 120 - square * (1.0 / 5040) + fourth * (1.0 / 362880)));
}

double cosine(double x) {
  const double square = x * x;
  const double fourth = square * square;
  return (1 - square * 0.5) + fourth * (1.0 / 24 - square * (1.0 / 720) + fourth * (1.0 / 40320));
}

class CartPole final : public Game {
 public:
  explicit CartPole(Options& options)
      : max_steps_(options.integer("max_steps", 500, 1, 1 << 30, "the time limit")) {}

  GameSpec spec() const override {
    return {.max_steps = max_steps_,
            .observations = {{"pole", DType::kFloat32, {4}}},
            .actions = {{.name = "push", .choices = 2, .labels = {"left", "right"}}}};
  }

  void reset(std::uint64_t seed) override {
    Rng rng(seed);
    for (double* value : {&place_, &speed_, &angle_, &spin_}) *value = rng.uniform() * 0.1F - 0.05F;
    steps_ = 0;
    status_ = Status::kRunning;
  }

  Status status() const override { return status_; }

  void observe(int /*player*/, Row row) const override {
    float* out = row.get<float>().data();
    for (const double value : {place_, speed_, angle_, spin_}) *out++ = static_cast<float>(value);
  }

  void step(std::span<const Action> actions, std::span<float> rewards) override {
    constexpr double kShare = kPoleMass / kTotalMass;
    const double sin = sine(angle_);
    const double cos = cosine(angle_);
    const double push = kForce / kTotalMass * (2 * actions[0].choices[0] - 1) +
                        kShare * kHalfLength * spin_ * spin_ * sin;
    const double turn =
        (kGravity * sin - cos * push) / (kHalfLength * 4 / 3 - kHalfLength * kShare * cos * cos);
    place_ += kSeconds * speed_;
    speed_ += kSeconds * (push - kShare * kHalfLength * cos * turn);
    angle_ += kSeconds * spin_;
    spin_ += kSeconds * turn;
    rewards[0] = 1;
    // Without a branch, which would be mispredicted once an episode.
    static constexpr std::array kStatus = {Status::kRunning, Status::kTruncated,
                                           Status::kTerminated, Status::kTerminated};
    const int fallen = int{std::abs(place_) > kMaxPlace} | int{std::abs(angle_) > kMaxAngle};
    status_ = kStatus[2 * fallen + int{++steps_ == max_steps_}];
  }

  std::string text() const override {
    return "cart at " + std::to_string(place_) + ", pole at " + std::to_string(angle_) + '\n';
  }

  Picture picture(int /*viewer*/) const override {
    constexpr Rgba kCart = 0x3b6fe0ff;
    constexpr Rgba kSteel = 0x39404eff;
    Picture picture{.frame = {-2.9, -2, 5.8, 2.9},
                    .background = 0xe6eef8ff,
                    .sides = {{"Cart", kCart}},
                    .seconds = kSeconds};
    picture.box({-2.9, 0.4, 5.8, 0.5}, 0xbfcadaff);
    for (const double x : {-kMaxPlace, kMaxPlace}) picture.line(x, 0.5, x, 0.7, 0.04, 0xd9534fff);
    picture.box({place_ - 0.35, 0, 0.7, 0.3}, kCart, 0.06);
    for (const double axle : {-0.2, 0.2}) picture.disc(place_ + axle, 0.31, 0.09, kSteel);
    picture.line(place_, 0, place_ + 2 * kHalfLength * std::sin(angle_),
                 -2 * kHalfLength * std::cos(angle_), 0.08, 0xd38b3aff);
    picture.disc(place_, 0, 0.06, kSteel);
    return picture;
  }

  std::unique_ptr<Game> clone() const override { return std::make_unique<CartPole>(*this); }

 private:
  double place_ = 0;
  double speed_ = 0;
  double angle_ = 0;
  double spin_ = 0;
  int steps_ = 0;
  int max_steps_;
  Status status_ = Status::kRunning;
};

const Registration<CartPole> kRegistration("cartpole", "Keep a pole upright on a cart");

}  // namespace
}  // namespace elf
