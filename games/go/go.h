#pragma once

#include "elf_core/registry.h"
#include "games/go/position.h"

namespace elf::go {

// The utility of the narrowest win. The rest grows with the margin.
inline constexpr float kBareWin = 0.85F;
float utility_of(float score, int size);

// Go by Tromp and Taylor's rules, but without suicide. Two passes end the game, and every stone on
// the board then counts as alive. Black is player 0.
class Go final : public TurnGameOf<Go> {
 public:
  explicit Go(Options& options);

  const Position& position() const { return position_; }
  // Goes on from any position on a board of the same size.
  void set_position(const Position& position);

  GameSpec spec() const override;
  void reset(std::uint64_t seed) override;
  Status status() const override {
    return position_.passes() >= 2 || moves_left_ == 0 ? Status::kTerminated : Status::kRunning;
  }
  int mover() const override { return position_.mover(); }
  void add_legal_moves(std::vector<int>& moves) const override;
  void survey(std::vector<Candidate>& candidates) const override;
  void play(int move) override;
  float outcome() const override;
  float utility() const override { return utility_of(position_.score(), size_); }

  void observe(int player, Row row) const override;
  void write_targets(int player, Row row) const override;
  std::string move_name(int move) const override { return point_name(position_.point_of(move)); }
  std::string text() const override { return position_.text(); }
  Picture picture(int viewer) const override;

 private:
  int area() const { return size_ * size_; }
  int max_moves() const { return 3 * area(); }

  int size_;
  int handicap_;
  float komi_;
  int komi_spread_;
  Position position_;
  int moves_left_ = 0;
};

bool is_go(const GameType& type);
// Throws unless the game is Go. `feature` is what needs it.
void require_go(const GameType& type, std::string_view feature);
inline const Go& as_go(const TurnGame& game) { return dynamic_cast<const Go&>(game); }
inline Go& as_go(TurnGame& game) { return dynamic_cast<Go&>(game); }

}  // namespace elf::go
