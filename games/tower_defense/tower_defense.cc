// Tower Defense: build towers on the walls of a maze, so that ever larger waves do not bring down
// the base before time is up. The rules are those of the game in ELF (Tian et al., 2017).

#include <utility>

#include "elf_core/error.h"
#include "elf_core/registry.h"
#include "games/rts/rts_game.h"

namespace elf::rts {
namespace {

constexpr Kind kKeep{.id = 0, .letter = 'B', .hp = 100, .attack = 9999, .range = 1};
constexpr Kind kTower{
    .id = 1, .letter = 'T', .hp = 100, .attack = 50, .range = 3, .cooldown = 15, .cost = 50};
constexpr Kind kRaider{
    .id = 2, .letter = 'A', .hp = 50, .speed = 0.1F, .attack = 10, .range = 1, .cooldown = 100};

constexpr UnitIndex kDefended = 0;  // The oldest unit, whose fall ends the game.
constexpr int kYard = 14;           // The first row and column of the attackers' open ground.
constexpr int kWaveTicks = 200;
constexpr int kLargestWave = 25;  // Fills the yard.
constexpr int kBounty = 10;
constexpr int kWait = kCells;
constexpr int kFacts = 4;

enum Plane : std::uint8_t { kWalls, kRoute, kTowers, kRaiders, kCover, kPlanes };

// Prim's growth over the cells whose coordinates are both even, from the yard.
CellSet draw_maze(Rng& rng) {
  struct Passage {
    int wall;
    int beyond;
  };
  CellSet walls;
  walls.set();
  FlatList<Passage, kCells> frontier;
  const auto open = [&](int cell) {
    walls[cell] = false;
    if (cell % 2 == 1 || cell / kSide % 2 == 1) return;
    for_each_neighbour(cell, [&](int wall) {
      if (on_map(centre_of(wall) * 2 - centre_of(cell)))
        frontier.push_back({wall, 2 * wall - cell});
    });
  };
  for (int cell = 0; cell < kCells; ++cell) {
    if (cell % kSide >= kYard && cell / kSide >= kYard) open(cell);
  }
  while (!frontier.empty()) {
    const int index = rng.below(frontier.size());
    const auto [wall, beyond] = frontier[index];
    frontier.erase(index);
    if (!walls[beyond]) continue;
    open(wall);
    open(beyond);
  }
  return walls;
}

class TowerDefense final : public RtsGame {
 public:
  explicit TowerDefense(Options& options) : RtsGame(options, 1, 3000) {}

  GameSpec spec() const override {
    GameSpec spec = common_spec(kFacts, kPlanes);
    ActionSpec& site = spec.actions.emplace_back(ActionSpec{"site", kCells + 1});
    for (int cell = 0; cell < kCells; ++cell) {
      site.labels.push_back(
          fmt::format("{}{}", static_cast<char>('A' + cell % kSide), 1 + cell / kSide));
    }
    site.labels.emplace_back("wait");
    spec.scripts = {"simple"};
    return spec;
  }

  void observe(int /*player*/, Row row) const override {
    const std::span<std::uint8_t> map = row.get<std::uint8_t>(1);
    const auto at = [&](int plane, int cell) -> std::uint8_t& {
      return map[plane * kCells + cell];
    };
    std::ranges::fill(map, 0);
    for (int cell = 0; cell < kCells; ++cell) {
      at(kWalls, cell) = std::uint8_t{world().terrain().walls[cell]};
      at(kRoute, cell) = std::uint8_t{route_[cell]};
      at(kCover, cell) = cover_[cell];
    }
    for (UnitIndex index = 0; index < world().count(); ++index) {
      if (!world()[index].is(kKeep))
        ++at(world()[index].is(kTower) ? kTowers : kRaiders, cell_of(world().place(index)));
    }
    FactWriter facts(row.get<float>(0));
    facts.add(world().tick(), 1000);
    facts.add(max_ticks() - world().tick(), 1000);
    facts.add(world().money[0], 100);
    facts.add(health_, kKeep.hp);
  }

  void write_mask(int /*player*/, std::span<std::uint8_t> mask) const override {
    const CellSet cells = sites();
    for (int cell = 0; cell < kCells; ++cell) mask[cell] = std::uint8_t{cells[cell]};
    mask[kWait] = 1;
  }

  // The first free site near the middle.
  void run_script(int /*script*/, int /*player*/, Rng& /*rng*/, Decision decision) const override {
    const CellSet cells = sites();
    decision.choices[0] = kWait;
    for (int step = 5 * 5; step-- > 0;) {
      const int cell = cell_of(place_at(7 + step / 5, 7 + step % 5));
      if (cells[cell]) decision.choices[0] = cell;
    }
  }

  std::unique_ptr<Game> clone() const override { return std::make_unique<TowerDefense>(*this); }

 private:
  CellSet sites() const {
    return world().money[0] < kTower.cost ? CellSet() : world().terrain().walls & ~towers_;
  }

  void set_up(Rng& rng) override {
    world().set_walls(draw_maze(rng));
    route_ = CellSet().set(kCells - 1);
    for (const int cell : find_path(world().terrain().walls, kCells - 1, 0)) route_[cell] = true;
    towers_.reset();
    cover_ = {};
    health_ = kKeep.hp;
    world().add(kKeep, 0, {0, 0});
    world().add(kKeep, 1, centre_of(kCells - 1));
    world().money[0] = 100;
  }

  void decide(int /*side*/, std::span<const std::int32_t> choices) override {
    constexpr auto kReach = static_cast<float>(kTower.range * kTower.range);
    const int site = choices[0];
    if (site != kWait && world().add(kTower, 0, centre_of(site)) != kNobody) {
      world().money[0] -= kTower.cost;
      towers_[site] = true;
      for (int cell = 0; cell < kCells; ++cell) {
        const bool covered = squared_distance(centre_of(cell), centre_of(site)) < kReach;
        cover_[cell] += int{covered && cover_[cell] < kMostInCell};
      }
    }
    for (UnitIndex index = 0; index < world().count(); ++index) {
      if (!world()[index].is(kTower)) continue;
      const UnitIndex target = world().nearest(
          1, world().place(index), kReach, [&](UnitIndex at) { return world()[at].is(kRaider); });
      if (target != kNobody) world().command(index, Order::attack(target));
    }
  }

  void after_tick() override {
    for (const World::Death& death : world().deaths()) {
      if (death.killer == &kTower) world().money[0] += kBounty;
    }
    const int health = world()[kDefended].side == 0 ? world()[kDefended].hp : 0;
    reward(static_cast<float>(health - std::exchange(health_, health)) / kKeep.hp);
    if (health == 0) {
      finish(-1);
    } else if (world().tick() % kWaveTicks == 0) {
      for (int number = 0; number < std::min(world().tick() / kWaveTicks, kLargestWave); ++number) {
        const UnitIndex raider =
            world().add(kRaider, 1, place_at(kYard + 1 + number % 5, kYard + 1 + number / 5));
        if (raider != kNobody) world().command(raider, Order::attack(kDefended));
      }
    }
  }

  void at_the_limit() override { finish(1); }

  std::string summary(int /*side*/) const override {
    return fmt::format("base {}, money {}", health_, world().money[0]);
  }

  void draw_ground(Picture& picture) const override {
    for (int cell = 0; cell < kCells; ++cell) {
      const auto [x, y] = centre_of(cell);
      if (world().terrain().walls[cell]) picture.spot(cell, {x - 0.5, y - 0.5, 1, 1});
      if (route_[cell]) picture.disc(x, y, 0.08, 0xffffff70);
    }
  }

  CellSet route_;
  CellSet towers_;
  std::array<std::uint8_t, kCells> cover_{};  // How many towers reach each cell.
  int health_ = 0;
};

const Registration<TowerDefense> kRegistration("tower_defense",
                                               "Real-time: hold a maze against waves, with towers");

}  // namespace
}  // namespace elf::rts
