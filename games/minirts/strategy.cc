#include "games/minirts/strategy.h"

#include <optional>
#include <tuple>

namespace elf::rts::mini {
namespace {

using Verb = Order::Verb;

constexpr int kFleeSteps = 10;

std::array<int, kKinds> census(const World& world, int side) {
  std::array<int, kKinds> counts{};
  for (UnitIndex index = 0; index < world.count(); ++index) {
    counts[world[index].kind->id] += int{world[index].side == side};
  }
  return counts;
}

// Whoever last hurt the oldest worker or base that has been hurt, wherever it is now.
UnitIndex raider(const World& world, int side) {
  const UnitIndex victim = world.first(side, [&](UnitIndex index) {
    const Unit& unit = world[index];
    return (unit.is(kWorker) || unit.is(kBase)) && unit.last_attacker != kNobody;
  });
  return victim == kNobody ? kNobody : world[victim].last_attacker;
}

// One decision. Every strategy sees the units as they were before it, and a later one's order to a
// unit overrides an earlier one's.
class Planner {
 public:
  Planner(const World& world, const View& view)
      : world_(world),
        view_(view),
        side_(view.side()),
        money_(world.money[side_]),
        base_(world.first(side_, kBase)),
        deposit_(world.first(side_, kDeposit)),
        enemy_base_(world.first(1 - side_, kBase)) {}

  void plan(unsigned strategies) {
    const auto raised = [=](Strategy strategy) { return (strategies >> strategy & 1) != 0; };
    if (deposit_ == kNobody) {
      send(&Planner::is_at_peace, enemy_base_);
      return;
    }
    if (raised(kBuildWorker) && base_ != kNobody && world_[base_].idle()) produce(base_, kWorker);
    for_each_own([&](UnitIndex index, const Unit& unit) {
      if (unit.is(kWorker) && unit.idle() && base_ != kNobody)
        give(index, Order::gather(deposit_, base_));
    });
    if (raised(kBuildBarracks)) build_barracks();
    if (raised(kBuildMelee)) produce(idle_barracks(), kMelee);
    if (raised(kBuildRanged)) produce(idle_barracks(), kRanged);
    if (raised(kAttack)) send(&Planner::is_idle_soldier, enemy_base_);
    if (raised(kHitAndRun)) hit_and_run();
    if (raised(kAttackInRange))
      send(&Planner::is_idle_soldier, first_enemy_in_sight(world_, view_));
    if (raised(kDefend)) send(&Planner::is_at_peace, intruder());
  }

  void issue(World& world) const {
    for (const auto& [index, order] : orders_) world.command(index, order);
  }

 private:
  struct Command {
    UnitIndex index;
    Order order;
  };

  static bool is_idle_soldier(const Unit& unit) { return is_soldier(unit) && unit.idle(); }
  static bool is_at_peace(const Unit& unit) {
    return unit.kind->mobile() && !unit.does(Verb::kAttack);
  }

  template <class Visit>
  void for_each_own(const Visit& visit) const {
    for (UnitIndex index = 0; index < world_.count(); ++index) {
      if (world_[index].side == side_) visit(index, world_[index]);
    }
  }

  void give(UnitIndex index, const Order& order) {
    orders_.erase_if([index](const Command& command) { return command.index == index; });
    orders_.push_back({index, order});
  }

  void send(bool (*chosen)(const Unit&), UnitIndex target) {
    for_each_own([&](UnitIndex index, const Unit& unit) {
      if (target != kNobody && chosen(unit)) give(index, Order::attack(target));
    });
  }

  void produce(UnitIndex builder, const Kind& product) {
    if (builder == kNobody || money_ < product.cost) return;
    money_ -= product.cost;
    give(builder, Order::produce(product));
  }

  UnitIndex idle_barracks() const {
    return world_.first(
        side_, [&](UnitIndex at) { return world_[at].is(kBarracks) && world_[at].idle(); });
  }

  void build_barracks() {
    const UnitIndex worker =
        world_.first(side_, [&](UnitIndex at) { return world_[at].does(Verb::kGather); });
    if (worker == kNobody || money_ < kBarracks.cost) return;
    // The square round the base is scanned from the corner that faces the middle of the map.
    const Place home = world_.place(base_);
    const Place inwards = place_at(home.x < 10 ? 1 : -1, home.y < 10 ? 1 : -1);
    for (int step = 0; step < 7 * 7; ++step) {
      const Place offset = place_at(3 - step / 7, 3 - step % 7);
      const Place site = home + Place{offset.x * inwards.x, offset.y * inwards.y};
      if (std::min(site.x, site.y) < 2 || std::max(site.x, site.y) > kSide - 3) continue;
      if (!world_.terrain().is_free(site)) continue;
      money_ -= kBarracks.cost;
      give(worker, Order::build(kBarracks, site));
      return;
    }
  }

  void hit_and_run() {
    const std::array<int, kKinds> enemies = census(world_, 1 - side_);
    const Kind& prey = enemies[kMelee.id] + enemies[kRanged.id] > 0 ? kMelee : kWorker;
    for_each_own([&](UnitIndex index, const Unit& unit) {
      if (!unit.is(kRanged)) return;
      const UnitIndex nearest = world_.nearest(1 - side_, world_.place(index), kAnywhere,
                                               [&](UnitIndex at) { return world_[at].is(prey); });
      if (nearest == kNobody) return;
      const float distance = squared_distance(world_.place(index), world_.place(nearest));
      const std::optional<Place> haven = distance < 4 ? refuge(index, prey) : std::nullopt;
      if (haven) {
        give(index, Order::move(*haven));
      } else if (distance < 4 || distance > 6) {
        give(index, Order::attack(nearest));
      }
    });
    send(&Planner::is_idle_soldier, world_.first(1 - side_, kRanged));
  }

  std::optional<Place> refuge(UnitIndex fugitive, const Kind& prey) const {
    CellSet sources;
    for (UnitIndex index = 0; index < world_.count(); ++index) {
      if (world_[index].side != side_ && world_[index].is(prey))
        sources[cell_of(world_.place(index))] = true;
    }
    const CellSet havens = cells_at(world_.terrain().blocked_cells(), sources, kFleeSteps);
    std::optional<Place> best;
    float least = kAnywhere;
    for (int cell = 0; cell < kCells; ++cell) {
      if (!havens[cell]) continue;
      const float distance = squared_distance(centre_of(cell), world_.place(fugitive));
      if (distance < least) std::tie(best, least) = std::pair(centre_of(cell), distance);
    }
    return best;
  }

  UnitIndex intruder() const {
    const auto near = [&](UnitIndex guarded, float limit) {
      if (guarded == kNobody) return kNobody;
      return world_.nearest(1 - side_, world_.place(guarded), limit, [&](UnitIndex at) {
        return view_.sees(at) && !world_[at].is(kDeposit);
      });
    };
    for (const UnitIndex found : {raider(world_, side_), near(base_, 4), near(deposit_, 6)}) {
      if (found != kNobody) return found;
    }
    return kNobody;
  }

  const World& world_;
  const View& view_;
  int side_;
  int money_;
  UnitIndex base_;
  UnitIndex deposit_;
  UnitIndex enemy_base_;
  FlatList<Command, kMaxUnits> orders_;
};

// What both scripts do: three workers, one barracks, soldiers of one kind, and defence.
unsigned common_script(const World& world, const View& view, Strategy recruit, unsigned defence) {
  const int side = view.side();
  const std::array<int, kKinds> own = census(world, side);
  const bool ordered =
      world.first(side, [&](UnitIndex at) { return world[at].does(Verb::kBuild); }) != kNobody;
  unsigned strategies = own[kBarracks.id] > 0 ? 1U << recruit : 0;
  if (own[kWorker.id] < 3) {
    strategies |= 1U << kBuildWorker;
  } else if (own[kBarracks.id] == 0 && !ordered) {
    strategies |= 1U << kBuildBarracks;
  }
  const bool alarmed =
      first_enemy_in_sight(world, view) != kNobody || raider(world, side) != kNobody;
  return strategies | (alarmed ? defence : 0);
}

}  // namespace

UnitIndex first_enemy_in_sight(const World& world, const View& view) {
  return world.first(1 - view.side(),
                     [&](UnitIndex at) { return view.sees(at) && !world[at].is(kDeposit); });
}

void carry_out(World& world, const View& view, unsigned strategies) {
  Planner planner(world, view);
  planner.plan(strategies);
  planner.issue(world);
}

unsigned simple_script(const World& world, const View& view) {
  const bool ready = census(world, view.side())[kMelee.id] >= 5;
  return common_script(world, view, kBuildMelee, 1U << kAttackInRange | 1U << kDefend) |
         (ready ? 1U << kAttack : 0);
}

unsigned hit_and_run_script(const World& world, const View& view) {
  const unsigned strategies = common_script(world, view, kBuildRanged, 1U << kDefend);
  if (census(world, view.side())[kRanged.id] < 2) return strategies;
  const UnitIndex mobile =
      world.first(1 - view.side(), [&](UnitIndex at) { return world[at].kind->mobile(); });
  return strategies | 1U << (mobile == kNobody ? kAttack : kHitAndRun);
}

}  // namespace elf::rts::mini
