#include <map>
#include <utility>

#include "elf_core/conformance.h"
#include "elf_core/seating.h"
#include "games/minirts/strategy.h"
#include "games/rts/rts_game.h"
#include "tests/allocations.h"
#include "tests/support.h"

namespace elf::rts::mini {
namespace {

// How many ticks pass until `done`, or -1.
template <class Done>
int ticks_until(World& world, const Done& done) {
  for (int ticks = 0; ticks < 2000; ++ticks, world.advance()) {
    if (done()) return ticks;
  }
  return -1;
}

// With every timer ready.
World old_world() {
  World world;
  ticks_until(world, [&] { return world.tick() == 100; });
  return world;
}

TEST(Rts, BlowsFollowTheCooldownAndTheDyingStillStrike) {
  World world = old_world();
  world.add(kMelee, 0, {5, 5});
  world.add(kMelee, 1, {6.4F, 5});  // Within the floored reach of 1.41.
  world.command(0, Order::attack(1));
  world.command(1, Order::attack(0));
  // Eight blows of 15 - 1, with seven pauses.
  EXPECT_EQ(ticks_until(world, [&] { return world.count() < 2; }), 7 * 15 + 1);
  EXPECT_EQ(world.count(), 0);
}

TEST(Rts, ABulletFliesAndItsVictimStrikesBack) {
  World world = old_world();
  world.add(kRanged, 0, {5, 5});
  world.add(kMelee, 1, {10, 5});
  world.command(0, Order::attack(1));
  // One tick to fire, 24 to come within 0.3, and one to hit.
  EXPECT_EQ(ticks_until(world, [&] { return world[1].hp < 100; }), 26);
  EXPECT_EQ(world[1].hp, 91);
  EXPECT_EQ(world[1].order.target, 0);
  EXPECT_EQ(world.place(0), (Place{5, 5}));
}

TEST(Rts, WorkersEmptyADepositAndCannotHurtABase) {
  World world = old_world();
  world.add(kDeposit, 0, {5, 5});
  world.add(kBase, 0, {9, 5});
  world.add(kWorker, 0, {7, 5});
  world.add(kWorker, 1, {10, 5});
  world[0].hp = 15;
  world.command(2, Order::gather(0, 1));
  world.command(3, Order::attack(1));
  ASSERT_GT(ticks_until(world, [&] { return world.count() == 3; }), 3 * 40);
  EXPECT_EQ(world.money[0], 10);  // The last load is lost with its order.
  EXPECT_TRUE(world[1].idle());
  EXPECT_EQ(world[0].hp, 500);
  EXPECT_EQ(world[2].order.target, 0);
}

TEST(Rts, BuildingPaysFirstAndRefundsABlockedSite) {
  World world = old_world();
  world.money = {260, 0};
  world.add(kBase, 0, {5, 5});
  world.add(kWorker, 0, {4, 5});
  world.command(0, Order::produce(kWorker));
  world.command(1, Order::build(kBarracks, {4, 9}));
  EXPECT_EQ(ticks_until(world, [&] { return world.count() == 3; }), 51);
  EXPECT_EQ(world.place(2), (Place{4, 5}));
  EXPECT_EQ(world.money[0], 10);
  world.command(0, Order::produce(kWorker));
  world.add(kWorker, 1, {4, 9});
  ticks_until(world, [&] { return world[1].idle(); });
  EXPECT_EQ(world.money[0], 210);
  EXPECT_EQ(world.count(), 4);
}

TEST(Rts, AUnitFindsItsWayRoundWallsAndUnits) {
  World world;
  CellSet walls;
  for (int y = 0; y < 15; ++y) walls.set(y * kSide + 10);
  world.set_walls(walls);
  world.add(kMelee, 0, {8, 0});
  world.add(kBarracks, 0, {10, 15});
  world.command(0, Order::move({12, 0}));
  // There and back past the gap at row 16 is over 32 cells.
  EXPECT_THAT(ticks_until(world, [&] { return world[0].idle(); }),
              testing::AllOf(testing::Gt(310), testing::Lt(400)));
  EXPECT_LT(squared_distance(world.place(0), {12, 0}), 0.001);
}

// By relaxing every cell until nothing changes. kCells stands for no way.
std::vector<int> steps_from(int source, const CellSet& blocked) {
  std::vector<int> steps(kCells, kCells);
  steps[source] = 0;
  for (std::vector<int> before; before != steps;) {
    before = steps;
    for (int cell = 0; cell < kCells; ++cell) {
      for_each_neighbour(cell, [&](int next) {
        if (!blocked[next]) steps[next] = std::min(steps[next], steps[cell] + 1);
      });
    }
  }
  return steps;
}

TEST(Rts, PathsAreShortestAndStayOnTheMap) {
  Rng rng(1);
  for (int trial = 0; trial < 100; ++trial) {
    CellSet blocked;
    for (int cell = 0; cell < kCells; ++cell) blocked[cell] = rng.below(200) < trial;
    const int start = rng.below(kCells);
    const int goal = rng.below(kCells);
    const std::vector<int> steps = steps_from(start, CellSet(blocked).reset(goal));
    const auto path = find_path(blocked, start, goal);
    ASSERT_EQ(path.size(), steps[goal] % kCells);
    int last = start;
    for (const int cell : path) {
      EXPECT_EQ(squared_distance(centre_of(std::exchange(last, cell)), centre_of(cell)), 1);
      EXPECT_TRUE(cell == goal || !blocked[cell]);
    }
    EXPECT_EQ(last, path.empty() ? start : goal);
    const CellSet ring = cells_at(blocked.reset(goal), CellSet().set(start), 5);
    for (int cell = 0; cell < kCells; ++cell) EXPECT_EQ(ring[cell], steps[cell] == 5);
  }
}

TEST(Rts, SightIsADiamond) {
  World world;
  world.add(kWorker, 0, {1.4F, 17.6F});
  const CellSet seen = world.visible_cells(0);
  for (int cell = 0; cell < kCells; ++cell) {
    EXPECT_EQ(seen[cell], std::abs(cell % kSide - 1) + std::abs(cell / kSide - 18) <= 3) << cell;
  }
  EXPECT_TRUE(world.visible_cells(1).none());
}

// Plays an episode in which the first player is random and any other is the script `simple`.
template <class Visit>
void play_episode(const GameType& type, std::uint64_t seed, const Visit& visit) {
  const std::unique_ptr<Game> game = type.create(seed);
  std::array scripts = {Script(type, "random"), Script(type, "simple")};
  JointAction joint(type.spec());
  std::vector<float> rewards(type.spec().players);
  for (Rng rng(seed); game->status() == Status::kRunning;) {
    visit(dynamic_cast<const RtsGame&>(*game));
    const std::int64_t before = allocation_count();
    for (int player = 0; player < std::ssize(rewards); ++player) {
      scripts.at(player).decide(*game, player, rng, joint.of(player));
    }
    game->step(joint.all(), rewards);
    ASSERT_EQ(allocation_count(), before);
  }
}

TEST(Rts, NoStepAllocatesAndNoUnitsOverlap) {
  for (const char* name :
       {"minirts", "minirts:unit_commands=3", "capture_the_flag", "tower_defense"}) {
    play_episode(GameType(name), 5, [](const RtsGame& game) {
      const World& world = game.world();
      for (UnitIndex unit = 0; unit < world.count(); ++unit) {
        ASSERT_TRUE(on_map(world.place(unit)));
        ASSERT_FALSE(world[unit].speed > 0 && world.terrain().walls[cell_of(world.place(unit))]);
        for (UnitIndex other = 0; other < unit; ++other) {
          ASSERT_GE(squared_distance(world.place(unit), world.place(other)), 0.25);
        }
      }
    });
  }
}

std::string shown_to_first(const GameSpec& spec, const Game& game) {
  const Table row(spec.observations, 1);
  game.observe(0, row.row(0));
  std::vector<std::uint8_t> mask(spec.mask_size());
  game.write_mask(0, mask);
  std::string bytes(mask.begin(), mask.end());
  for (const int key : {0, 1}) bytes.append(row.data<char>(key), row.column(key).row_bytes);
  const Picture picture = game.picture(0);
  for (const Picture::Side& side : picture.sides) bytes += side.note;
  for (const Picture::Figure& figure : picture.figures) {
    bytes.append(reinterpret_cast<const char*>(&figure.area), sizeof(figure.area));
  }
  return bytes;
}

// Changes the enemy's purse, and all that lies beyond the sight of the side's units.
int scramble_the_hidden(World& world, int side, Rng& rng) {
  const auto hidden = [&](Place place) {
    const Place spot = centre_of(cell_of(place));
    return kNobody == world.first(side, [&](UnitIndex own) {
      const Place offset = centre_of(cell_of(world.place(own))) - spot;
      return std::abs(offset.x) + std::abs(offset.y) <= static_cast<float>(world[own].kind->sight);
    });
  };
  world.money[1 - side] = rng.below(1000);
  int changes = 0;
  for (UnitIndex unit = world.count(); unit-- > 0;) {
    if (!hidden(world.place(unit))) continue;
    ++changes;
    const Place elsewhere = centre_of(rng.below(kCells));
    if (hidden(elsewhere)) world.add(*world[unit].kind, world[unit].side, elsewhere);
    world[unit].hp = 1 + rng.below(world[unit].max_hp);
    world[unit].order = {};
    // The side's own orders, and the bullets that it sees, would end with their target.
    const auto aims_at_it = [&](UnitIndex own) { return world[own].order.target == unit; };
    const bool shot_at = std::ranges::any_of(world.bullets(), [&](const World::Bullet& bullet) {
      return bullet.target == unit && !hidden(bullet.place);
    });
    if (rng.below(2) == 0 && !shot_at && world.first(side, aims_at_it) == kNobody)
      world.remove(unit);
  }
  return changes;
}

TEST(Rts, WhatLiesInFogChangesNoObservationOrPicture) {
  Rng rng;
  for (const char* name :
       {"minirts", "minirts:unit_commands=1", "capture_the_flag", "minirts:fog=off"}) {
    const GameType type(name);
    int changes = 0;
    int leaks = 0;
    for (int seed = 0; seed < 4; ++seed) {
      play_episode(type, seed, [&](const RtsGame& game) {
        const std::unique_ptr<Game> copy = game.clone();
        changes += scramble_the_hidden(dynamic_cast<RtsGame&>(*copy).world(), game.side_of(0), rng);
        leaks += int{shown_to_first(type.spec(), *copy) != shown_to_first(type.spec(), game)};
      });
    }
    EXPECT_GT(changes, 300) << name;
    EXPECT_EQ(leaks > 0, type.name().ends_with("off")) << name;
  }
}

TEST(MiniRts, EachPlayerHasItsFrameSkipAndFindsItsBaseInTheFirstCorner) {
  const GameType type("minirts:frame_skip=30,opponent_frame_skip=20,max_ticks=100");
  std::map<int, int> sides;
  for (int seed = 0; seed < 40; ++seed) {
    std::vector<std::pair<int, PlayerSet>> turns;
    play_episode(type, seed, [&](const RtsGame& game) {
      turns.emplace_back(game.world().tick(), game.acting());
      ++sides[game.side_of(0)];
      const Table row(type.spec().observations, 1);
      game.observe(seed % 2, row.row(0));
      const auto bases =
          row.row(0).get<std::uint8_t>(1).subspan(std::size_t{kCells} * kBase.id, kCells);
      const auto cell = std::ranges::find(bases, 1) - bases.begin();
      EXPECT_LE(std::max(cell % kSide, cell / kSide), 6);
    });
    EXPECT_EQ(turns, (decltype(turns){{20, 2}, {30, 1}, {40, 2}, {60, 3}, {80, 2}, {90, 1}}));
  }
  EXPECT_EQ(sides.size(), 2);
}

TEST(MiniRts, BothSidesGetADepositWhenTheyDrawOneCell) {
  const std::unique_ptr<Game> game = GameType("minirts:frame_skip=3").create(440513);
  const World& world = dynamic_cast<const RtsGame&>(*game).world();
  for (const int side : {0, 1}) EXPECT_NE(world.first(side, kDeposit), kNobody);
}

TEST(TowerDefense, TheCoverPlaneHoldsWhatATowerAimsAt) {
  const GameType type("tower_defense");
  const std::unique_ptr<Game> game = type.create();
  JointAction joint(type.spec());
  joint.of(0).choices[0] = 9 * kSide + 9;  // A wall in every maze.
  std::array<float, 1> rewards{};
  game->step(joint.all(), rewards);
  const Table row(type.spec().observations, 1);
  game->observe(0, row.row(0));
  // Five by five cells are nearer than 3.
  EXPECT_EQ(std::ranges::count(row.row(0).get<std::uint8_t>(1).last(kCells), 1), 25);
}

TEST(MiniRts, UnitCommandsBuildAndGather) {
  const GameType type("minirts:unit_commands=2,frame_skip=10");
  check_conformance(GameType("minirts:unit_commands=2,max_ticks=1000"), 1);
  const std::unique_ptr<Game> game = type.create(1);
  const World& world = dynamic_cast<RtsGame&>(*game).world();
  const int side = dynamic_cast<RtsGame&>(*game).side_of(0);
  const auto cell_holding = [&](const Kind& kind) {
    const Table row(type.spec().observations, 1);
    game->observe(0, row.row(0));
    const auto plane =
        row.row(0).get<std::uint8_t>(1).subspan(std::size_t{kCells} * kind.id, kCells);
    return static_cast<int>(std::ranges::find(plane, 1) - plane.begin());
  };
  const auto order = [&](int unit, int command) {
    const std::vector<int> own = {unit, 0, 0, 0, command, 4, 0, 0};
    const std::vector<int> idle = {0, 0, 0, 0, 4, 4, 0, 0};
    std::array<float, 2> rewards{};
    game->step(std::array{Action{own}, Action{idle}}, rewards);
  };
  const int units = world.count();
  order(cell_holding(kBase), 3);
  while (world.tick() < 70) order(0, 4);
  EXPECT_EQ(world.count(), units + 1);
  EXPECT_EQ(world.money[side], 150);
  order(cell_holding(kWorker), 2);
  while (world.tick() < 400) order(0, 4);
  EXPECT_GT(world.money[side], 150);
}

TEST(MiniRts, TheScriptsOpeningShrinksToNothing) {
  const std::unique_ptr<Game> game =
      against_script(GameType("minirts"), "simple", {"simple", 1000, 0.9}).create();
  std::vector<int> starts;
  for (int episode = 0; episode < 40; ++episode) {
    game->reset(episode);
    starts.push_back(game->ticks().value_or(0));
    EXPECT_LE(starts.back(), 1000 * std::pow(0.9, episode) + 50);
  }
  EXPECT_GT(std::ranges::max(starts), 300);
  EXPECT_EQ(starts.back(), 50);
}

}  // namespace
}  // namespace elf::rts::mini
