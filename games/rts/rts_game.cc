#include "games/rts/rts_game.h"

#include <utility>

#include "elf_core/error.h"
#include "games/rts/drawing.h"

namespace elf::rts {
namespace {

constexpr int kFirstTick = 3;  // The first to find units on the map.
constexpr int kLongestSkip = 1000;

}  // namespace

RtsGame::RtsGame(Options& options, int players, int usual_ticks)
    : players_(players),
      max_ticks_(
          options.integer("max_ticks", usual_ticks, 2 * kFirstTick, 1'000'000, "the time limit")) {
  frame_skips_.fill(options.integer("frame_skip", 50, 1, kLongestSkip,
                                    "ticks between the first player's decisions"));
  if (players == 2) {
    frame_skips_[1] = options.integer("opponent_frame_skip", frame_skips_[0], 1, kLongestSkip,
                                      "the same for the second; by default the first's");
    fog_ = options.flag("fog", true, "whether a player sees only near its units");
    shuffle_ = options.flag("shuffle", true, "whether the seed draws the sides");
  }
  require(max_ticks_ > std::ranges::max(frame_skips_), "max_ticks must exceed the frame skip");
}

GameSpec RtsGame::common_spec(int facts, int planes) const {
  GameSpec spec{
      .players = players_,
      .max_steps =
          std::min(max_ticks_ / frame_skips_[0] + max_ticks_ / frame_skips_[1], max_ticks_),
      .observations = {{"facts", DType::kFloat32, {facts}, -FactWriter::kLimit, FactWriter::kLimit},
                       {"map", DType::kUint8, {planes, kSide, kSide}, 0, kMostInCell}},
      .board = {kSide, kSide}};
  spec.free_options = {"max_ticks", "frame_skip", "opponent_frame_skip", "fog", "shuffle"};
  spec.draws_seats = true;
  return spec;
}

void RtsGame::reset(std::uint64_t seed) {
  rng_ = Rng(seed);
  swapped_ = rng_.below(2) * int{shuffle_};
  quicker_side_ = rng_.below(players_);
  world_ = {};
  status_ = Status::kRunning;
  verdict_ = 0;
  while (world_.tick() < kFirstTick) world_.advance();
  set_up(rng_);
  if (acting() == 0) run_to_decision();
  reward_ = 0;
}

PlayerSet RtsGame::acting() const {
  PlayerSet players = 0;
  for (int player = 0; player < players_; ++player) {
    players |= PlayerSet{world_.tick() % frame_skips_[player] == 0} << player;
  }
  return players;
}

void RtsGame::step_slowly(std::span<const Action> actions, std::span<float> rewards,
                          const std::function<void()>& on_tick) {
  for (int turn = 0; turn < players_; ++turn) {
    const int side = turn ^ quicker_side_;
    const int player = side ^ swapped_;
    if (contains(acting(), player)) decide(side, actions[player].choices);
  }
  run_to_decision(on_tick);
  for (int player = 0; player < players_; ++player) {
    rewards[player] = side_of(player) == 0 ? reward_ : 0 - reward_;
  }
  reward_ = 0;
}

void RtsGame::run_to_decision(const std::function<void()>& on_tick) {
  int next = max_ticks_;
  for (const int skip : frame_skips_) next = std::min(next, (world_.tick() / skip + 1) * skip);
  while (status_ == Status::kRunning && world_.tick() < next) {
    world_.advance();
    after_tick();
    if (status_ == Status::kRunning && world_.jammed()) finish(0);
    if (on_tick && status_ == Status::kRunning && world_.tick() < next) on_tick();
  }
  if (status_ == Status::kRunning && world_.tick() == max_ticks_) at_the_limit();
}

void RtsGame::finish(float verdict) {
  status_ = Status::kTerminated;
  reward(verdict_ = verdict);
}

std::string RtsGame::text() const {
  std::string header = fmt::format("Tick {}.", world_.tick());
  for (int player = 0; player < players_; ++player) {
    header +=
        fmt::format(" Player {}, in {}: {}.", player + 1,
                    side_of(player) == 0 ? "capitals" : "small letters", summary(side_of(player)));
  }
  return fmt::format("{}\n{}", header, world_.text());
}

Picture RtsGame::picture(int viewer) const {
  const bool foggy = fog_ && viewer != kAllSeeing;
  Picture picture = draw_terrain(world_.terrain());
  picture.has_fog = fog_;
  for (int player = 0; player < players_; ++player) {
    const bool known = !foggy || player == viewer || summary_is_public();
    picture.sides.push_back(
        {kTeams[player].name, kTeams[player].color, known ? summary(side_of(player)) : ""});
  }
  draw_ground(picture);
  draw_units(world_, View(world_, side_of(std::max(viewer, 0)), foggy), side_of(0), picture);
  return picture;
}

}  // namespace elf::rts
