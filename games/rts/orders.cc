// What a unit's standing order makes it do in one tick.

#include "games/rts/world.h"

namespace elf::rts {
namespace {

using Phase = Unit::Phase;
using Verb = Order::Verb;

constexpr int kRouteTicks = 10;
constexpr int kGatherTicks = 40;
constexpr int kLoad = 5;
constexpr float kArrived = 0.001F;  // A squared distance.

}  // namespace

void World::obey(UnitIndex index, Effects& effects) {
  Order& order = units_[index].order;
  switch (order.verb) {
    case Verb::kIdle:
      break;
    case Verb::kMove:
      if (walk(index, order.site, effects) < kArrived) order = {};
      break;
    case Verb::kApproach:
      walk(index, place(order.target), effects);
      break;
    case Verb::kAttack:
      obey_attack(index, effects);
      break;
    case Verb::kGather:
      obey_gather(index, effects);
      break;
    case Verb::kBuild:
    case Verb::kProduce:
      obey_build(index, effects);
      break;
  }
}

void World::obey_attack(UnitIndex index, Effects& effects) {
  Unit& unit = units_[index];
  const UnitIndex target = unit.order.target;
  const int range = unit.kind->range;
  // The squared distance is cut to a whole number, so range 1 reaches 1.41.
  if (static_cast<int>(squared_distance(place(index), place(target))) > range * range) {
    if (unit.speed > 0) walk(index, place(target), effects);
  } else if (tick_ >= unit.strike_tick + unit.kind->cooldown) {
    unit.strike_tick = tick_;
    effects.push_back({range > 1 ? Effect::Type::kFire : Effect::Type::kHit, index, target,
                       unit.attack, place(index)});
  }
}

void World::obey_gather(UnitIndex index, Effects& effects) {
  Unit& unit = units_[index];
  if (unit.phase == Phase::kGoing) {
    if (walk(index, place(unit.order.target), effects) >= 1) return;
    unit.phase = Phase::kWorking;
    unit.work_tick = tick_;
  } else if (unit.phase == Phase::kWorking) {
    if (tick_ < unit.work_tick + kGatherTicks) return;
    effects.push_back({Effect::Type::kHarvest, index, unit.order.target, kLoad, {}});
    unit.phase = Phase::kReturning;
  } else if (walk(index, place(unit.order.base), effects) < 1) {
    effects.push_back({Effect::Type::kPay, index, kNobody, -kLoad, {}});
    unit.phase = Phase::kGoing;
  }
}

void World::obey_build(UnitIndex index, Effects& effects) {
  Unit& unit = units_[index];
  if (unit.phase == Phase::kWorking) {
    if (tick_ < unit.work_tick + unit.kind->build_time) return;
    effects.push_back({Effect::Type::kCreate, index, kNobody, 0, {}});
  } else if (unit.does(Verb::kProduce) || walk(index, unit.order.site, effects) < 1) {
    effects.push_back({Effect::Type::kPay, index, kNobody, unit.order.product->cost, {}});
    unit.phase = Phase::kWorking;
    unit.work_tick = tick_;
  }
}

float World::walk(UnitIndex index, Place goal, Effects& effects) {
  const Place from = place(index);
  const float distance = squared_distance(from, goal);
  if (distance < kArrived) return distance;
  const Place step = stride(from, distance > 1 ? waypoint(index, goal) : goal, units_[index].speed);
  for (const Place way : {step, Place{-step.y, step.x}, Place{step.y, -step.x}}) {
    if (!terrain_.is_free(from + way, index)) continue;
    effects.push_back({Effect::Type::kStep, index, kNobody, 0, from + way});
    return distance;
  }
  ++failed_steps_[tick_ % kJamTicks];
  return distance;
}

Place World::waypoint(UnitIndex index, Place goal) {
  Unit::Route& route = units_[index].route;
  const int from = cell_of(place(index));
  const int to = cell_of(goal);
  if (route.from != from || route.to != to || tick_ >= route.tick + kRouteTicks) {
    route = {from, to, tick_, terrain_.plan(index, goal)};
  }
  return route.via < 0 ? goal : centre_of(route.via);
}

}  // namespace elf::rts
