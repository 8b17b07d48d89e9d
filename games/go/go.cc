#include "games/go/go.h"

#include <cmath>

#include "elf_core/error.h"

namespace elf::go {
namespace {

// "Own" is the observing player's.
enum Plane : std::uint8_t {
  kOnBoard,
  kOwnStones,
  kOtherStones,
  kOwnLiberties,  // Chains with one, two and three.
  kOtherLiberties = kOwnLiberties + 3,
  kIllegal = kOtherLiberties + 3,  // Empty, but barred to the mover.
  kOwnSelfAtari,
  kOtherSelfAtari,
  kRecent,
  kPlanes = kRecent + Position::kRecentMoves,
};

enum Fact : std::uint8_t {
  kKomi,      // In the player's favour, over the board's size.
  kPassed,    // Whether a pass would end the game,
  kPassWins,  // and then its outcome for the player.
  kFacts,
};

float sign_of(float number) { return static_cast<float>(int{number > 0} - int{number < 0}); }

const Registration<Go> kRegistration("go", "Go with area scoring and positional superko");

}  // namespace

float utility_of(float score, int size) {
  return kBareWin * sign_of(score) +
         (1 - kBareWin) * score / (std::abs(score) + static_cast<float>(2 * size));
}

bool is_go(const GameType& type) { return type.name() == "go" || type.name().starts_with("go:"); }

void require_go(const GameType& type, std::string_view feature) {
  require(is_go(type), "{} is for Go, not for {}", feature, type.name());
}

Go::Go(Options& options)
    : size_(options.integer("size", 19, kMinSize, kMaxSize, "side of the board")),
      handicap_(options.integer("handicap", 0, 0, 9, "black stones at the start")),
      komi_(static_cast<float>(options.real("komi", handicap_ > 0 ? 0.5 : 7.5, -kMaxKomi, kMaxKomi,
                                            "points for white; 0.5 with a handicap"))),
      komi_spread_(options.integer("komi_spread", 0, 0, 100,
                                   "half of the games move the komi by up to this much")),
      position_(size_, komi_) {
  if (handicap_ > 1) std::ignore = handicap_stones(size_, handicap_);
}

GameSpec Go::spec() const {
  const auto most = static_cast<double>(area());
  return {.players = 2,
          .max_steps = max_moves(),
          .observations = {{"board", DType::kUint8, {kPlanes, size_, size_}, 0, 1},
                           {"facts", DType::kFloat32, {kFacts}, -10, 10}},
          .actions = {{"point", area() + 1}},
          .targets = {{"ownership", DType::kFloat32, {size_, size_}, -1, 1},
                      {"score", DType::kFloat32, {}, -most, most}},
          .board = {size_, size_},
          .symmetries = square_symmetries(size_, 1),
          .symmetric_start = handicap_ < 2,
          .free_options = {"handicap", "komi", "komi_spread"},
          .training_options = {"komi_spread=5"},
          .chance = komi_spread_ > 0};
}

void Go::reset(std::uint64_t seed) {
  Rng rng(seed);
  const int shift = rng.below(2) * (rng.below(4 * komi_spread_ + 1) - 2 * komi_spread_);
  Position start(size_, komi_ + static_cast<float>(shift) / 2);
  if (handicap_ > 1) {
    start.set_up(handicap_stones(size_, handicap_));
    start.resume(kWhite);
  }
  set_position(start);
}

void Go::set_position(const Position& position) {
  position_ = position;
  moves_left_ = max_moves();
}

void Go::add_legal_moves(std::vector<int>& moves) const {
  std::array<int, kPoints> found;
  int* end = found.data();
  for (int row = 0; row < size_; ++row) {
    const int first = row * size_;
    for_each_bit(position_.legal_columns(row), [&](int column) { *end++ = first + column; });
  }
  *end++ = area();
  moves.insert(moves.end(), found.data(), end);
}

void Go::survey(std::vector<Candidate>& candidates) const {
  if (moves_left_ == 1) {
    TurnGameOf::survey(candidates);
    return;
  }
  candidates.clear();
  for (const int move : legal_moves()) candidates.emplace_back().move = move;
  if (position_.passes() == 1 && !over()) candidates.back().ending = utility();
}

void Go::play(int move) {
  position_.play({position_.mover(), position_.point_of(move)});
  --moves_left_;
}

float Go::outcome() const { return sign_of(position_.score()); }

void Go::observe(int player, Row row) const {
  const Board& board = position_.board();
  const auto own = static_cast<Color>(player);
  const std::span<std::uint8_t> planes = row.get<std::uint8_t>(0);
  std::ranges::fill(planes, 0);
  const auto mark = [&, area = area()](int plane, int cell, bool value = true) {
    planes[plane * area + cell] = std::uint8_t{value};
  };
  for (int y = 0, cell = 0; y < size_; ++y) {
    const std::uint32_t legal = position_.legal_columns(y);
    for (int x = 0; x < size_; ++x, ++cell) {
      const Point point = point_at(y, x);
      mark(kOnBoard, cell);
      if (board.at(point) == kEmpty) {
        mark(kIllegal, cell, (legal >> x & 1) == 0);
        mark(kOwnSelfAtari, cell, board.is_self_atari(point, own));
        mark(kOtherSelfAtari, cell, board.is_self_atari(point, other(own)));
        continue;
      }
      const bool is_own = board.at(point) == own;
      mark(is_own ? kOwnStones : kOtherStones, cell);
      const int liberties = board.liberties(point);
      if (liberties <= 3) mark((is_own ? kOwnLiberties : kOtherLiberties) + liberties - 1, cell);
    }
  }
  for (int age = 0; age < Position::kRecentMoves; ++age) {
    const Point point = position_.recent()[age];
    if (point != kPass) mark(kRecent + age, position_.index_of(point));
  }

  const std::span<float> facts = row.get<float>(1);
  const float komi = own == kWhite ? position_.komi() : -position_.komi();
  facts[kKomi] = std::clamp(komi / static_cast<float>(size_), -10.0F, 10.0F);
  facts[kPassed] = position_.passes() > 0 ? 1 : 0;
  facts[kPassWins] = position_.passes() > 0 ? outcome_for(player) : 0;
}

void Go::write_targets(int player, Row row) const {
  const float side = player == kBlack ? 1 : -1;
  std::ranges::transform(position_.board().owners(), row.get<float>(0).begin(),
                         [side](std::int8_t owner) { return side * static_cast<float>(owner); });
  const auto most = static_cast<float>(area());
  row.get<float>(1)[0] = std::clamp(side * position_.score(), -most, most);
}

}  // namespace elf::go
