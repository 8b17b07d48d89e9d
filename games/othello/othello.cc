// Othello: a disc must flank a line of the other's, which it flips, and the most discs win. A move
// is a square, from A1 at the top left, or the pass of a player who has none. A full board or two
// passes end the game. Black is player 0.

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>

#include "elf_core/registry.h"

namespace elf {
namespace {

// Bit 8 × row + column.
using Bitboard = std::uint64_t;
constexpr int kSide = 8;
constexpr int kSquares = kSide * kSide;
constexpr int kPass = kSquares;
constexpr Bitboard kInnerColumns = 0x7e7e7e7e7e7e7e7e;

template <int kStep>
Bitboard shift(Bitboard bits) {
  if constexpr (kStep > 0) return bits << kStep;
  return bits >> (-kStep & 63);
}

// The discs of `other` that lie in unbroken lines from those of `from`, in one direction.
template <int kStep>
Bitboard lines(Bitboard from, Bitboard other) {
  // A disc in an outer column cannot be flanked sideways, so no line wraps round the board.
  if constexpr (kStep % kSide != 0) other &= kInnerColumns;
  Bitboard found = other & shift<kStep>(from);
  found |= other & shift<kStep>(found);
  const Bitboard pairs = other & shift<kStep>(other);
  found |= pairs & shift<2 * kStep>(found);
  return found | (pairs & shift<2 * kStep>(found));
}

template <class Find>
Bitboard in_all_directions(const Find& find) {
  return [&]<int... kSteps>(std::integer_sequence<int, kSteps...>) {
    return (find.template operator()<kSteps>() | ...);
  }(std::integer_sequence<int, 1, 7, 8, 9, -1, -7, -8, -9>{});
}

Bitboard playable(Bitboard own, Bitboard other) {
  return ~(own | other) &
         in_all_directions([&]<int kStep>() { return shift<kStep>(lines<kStep>(own, other)); });
}

Bitboard flipped(Bitboard disc, Bitboard own, Bitboard other) {
  return in_all_directions([&]<int kStep>() {
    const Bitboard line = lines<kStep>(disc, other);
    return line * Bitboard{(shift<kStep>(line) & own) != 0};
  });
}

class Othello final : public TurnGameOf<Othello> {
 public:
  explicit Othello(Options& /*options*/) {}

  GameSpec spec() const override {
    return {.players = 2,
            .max_steps = 2 * (kSquares - 4),
            .observations = {{"board", DType::kUint8, {5, kSide, kSide}, 0, 1}},
            .actions = {{"square", kSquares + 1}},
            .targets = {{"ownership", DType::kFloat32, {kSide, kSide}, -1, 1},
                        {"score", DType::kFloat32, {}, -kSquares, kSquares}},
            .board = {kSide, kSide},
            .symmetries = square_symmetries(kSide, 1),
            .symmetric_start = false};
  }

  void reset(std::uint64_t /*seed*/) override {
    own_ = 0x0000000810000000;
    other_ = 0x0000001008000000;
    mover_ = passes_ = 0;
  }

  Status status() const override {
    return passes_ == 2 || ~(own_ | other_) == 0 ? Status::kTerminated : Status::kRunning;
  }

  int mover() const override { return mover_; }

  void add_legal_moves(std::vector<int>& moves) const override {
    Bitboard squares = playable(own_, other_);
    if (squares == 0) moves.push_back(kPass);
    for (; squares != 0; squares &= squares - 1) moves.push_back(std::countr_zero(squares));
  }

  void play(int move) override {
    passes_ = move == kPass ? passes_ + 1 : 0;
    if (move != kPass) {
      const Bitboard disc = Bitboard{1} << move;
      const Bitboard flips = flipped(disc, own_, other_);
      own_ |= flips | disc;
      other_ ^= flips;
    }
    std::swap(own_, other_);
    mover_ ^= 1;
  }

  float outcome() const override { return static_cast<float>(std::clamp(lead(0), -1, 1)); }

  // Planes: the player's discs, the other's, ones, and the squares that each could play.
  void observe(int player, Row row) const override {
    const Bitboard own = discs(player);
    const Bitboard other = discs(1 - player);
    std::uint8_t* out = row.get<std::uint8_t>().data();
    for (const Bitboard plane :
         {own, other, ~Bitboard{0}, playable(own, other), playable(other, own)}) {
      for (int square = 0; square < kSquares; ++square) *out++ = plane >> square & 1;
    }
  }

  void write_targets(int player, Row row) const override {
    for (int square = 0; square < kSquares; ++square) {
      row.get<float>(0)[square] = static_cast<float>(owner(player, square));
    }
    row.get<float>(1)[0] = static_cast<float>(lead(player));
  }

  std::string move_name(int move) const override {
    if (move == kPass) return "pass";
    return {static_cast<char>('A' + move % kSide), static_cast<char>('1' + move / kSide)};
  }

  std::string text() const override {
    std::string picture;
    for (int square = 0; square < kSquares; ++square) {
      picture += "O.X"[1 + owner(0, square)];
      if (square % kSide == kSide - 1) picture += '\n';
    }
    return picture;
  }

  Picture picture(int /*viewer*/) const override {
    constexpr Rgba kRim = 0x17452fff;
    Picture picture = Picture::grid(kSide, kSide, 0x2b8155ff, kRim);
    picture.frame = {-0.5, -0.5, kSide + 1, kSide + 1};
    for (const double edge : {-0.5, 1.0 * kSide}) {
      picture.box({edge, -0.5, 0.5, kSide + 1}, kRim);
      picture.box({-0.5, edge, kSide + 1, 0.5}, kRim);
    }
    for (int index = 0; index < kSide; ++index) {
      picture.label(index + 0.5, -0.25, 0.26, move_name(index).substr(0, 1), 0xffffffb0);
      picture.label(-0.25, index + 0.5, 0.26, std::to_string(index + 1), 0xffffffb0);
    }
    const auto count = [&](int player) {
      return std::to_string(std::popcount(discs(player))) + " discs";
    };
    picture.sides = {{"Black", 0x16181dff, count(0)}, {"White", 0xf7f6f2ff, count(1)}};
    const Bitboard open = playable(own_, other_);
    for (int square = 0; square < kSquares; ++square) {
      const auto [row, column] = std::div(square, kSide);
      const double x = column + 0.5;
      const double y = row + 0.5;
      if ((open >> square & 1) != 0) picture.disc(x, y, 0.09, 0x00000040);
      if (owner(0, square) == 0) continue;
      picture.disc(x + 0.02, y + 0.04, 0.41, 0x00000040);
      picture.disc(x, y, 0.41, picture.sides[owner(0, square) > 0 ? 0 : 1].color);
    }
    return picture;
  }

 private:
  Bitboard discs(int player) const { return player == mover_ ? own_ : other_; }
  int lead(int player) const {
    return std::popcount(discs(player)) - std::popcount(discs(1 - player));
  }
  int owner(int player, int square) const {
    return static_cast<int>(discs(player) >> square & 1) -
           static_cast<int>(discs(1 - player) >> square & 1);
  }

  Bitboard own_ = 0;  // The discs of the player to move.
  Bitboard other_ = 0;
  int mover_ = 0;
  int passes_ = 0;  // In a row.
};

const Registration<Othello> kRegistration("othello", "Flank and flip discs on 8 by 8");

}  // namespace
}  // namespace elf
