#include "games/rts/world.h"

#include <cctype>
#include <numeric>

namespace elf::rts {
namespace {

constexpr int kJamSteps = 250;
constexpr float kBulletSpeed = 0.2F;
constexpr float kBulletReach = 0.3F;

constexpr std::array<Place, 12> kExits = {{{-1, 0},
                                           {1, 0},
                                           {0, -1},
                                           {0, 1},
                                           {-1, -1},
                                           {-1, 1},
                                           {1, -1},
                                           {1, 1},
                                           {-2, 0},
                                           {2, 0},
                                           {0, -2},
                                           {0, 2}}};

}  // namespace

UnitIndex World::add(const Kind& kind, int side, Place place) {
  if (units_.full() || terrain_.is_crowded(place)) return kNobody;
  units_.push_back({&kind, side, kind.hp, kind.hp, kind.attack, kind.speed});
  terrain_.add(place);
  return count() - 1;
}

void World::remove(UnitIndex index) {
  units_.erase(index);
  terrain_.remove(index);
  // Returns whether it named the unit that has gone.
  const auto mend = [index](auto& other) {
    const bool gone = other == index;
    other = gone ? kNobody : other - int{other > index};
    return gone;
  };
  for (Unit& unit : units_) {
    mend(unit.last_attacker);
    if (mend(unit.order.target) || mend(unit.order.base)) unit.order = {};
  }
  for (Bullet& bullet : bullets_) {
    mend(bullet.shooter);
    mend(bullet.target);
  }
  bullets_.erase_if([](const Bullet& bullet) { return bullet.target == kNobody; });
  std::ranges::for_each(busy_, mend);
  busy_.erase_if([](UnitIndex other) { return other == kNobody; });
}

void World::command(UnitIndex index, const Order& order) {
  Unit& unit = units_[index];
  const bool repeats =
      unit.does(Order::Verb::kAttack) && unit.does(order.verb) && unit.order.target == order.target;
  if (repeats || unit.does(Order::Verb::kProduce)) return;
  unit.order = order;
  unit.phase = Unit::Phase::kGoing;
  unit.order_tick = tick_;
  busy_.erase_if([index](UnitIndex other) { return other == index; });
  const auto earlier = [this](UnitIndex other) { return units_[other].order_tick < tick_; };
  busy_.insert(static_cast<int>(std::ranges::find_if(busy_, earlier) - busy_.begin()),
               static_cast<std::int16_t>(index));
}

void World::advance() {
  int& failures = failed_steps_[tick_ % kJamTicks] = 0;
  deaths_.clear();
  Effects effects;
  fly_bullets(effects);
  for (const UnitIndex index : busy_) obey(index, effects);
  // From here on, a new order is one of the next tick.
  ++tick_;
  for (const Effect& effect : effects) apply(effect);
  if (any_dying_) bury();
  jammed_ = failures > 0 && std::reduce(failed_steps_.begin(), failed_steps_.end()) >= kJamSteps;
}

void World::fly_bullets(Effects& effects) {
  int kept = 0;
  for (Bullet bullet : bullets_) {
    const Place aim = place(bullet.target);
    if (squared_distance(bullet.place, aim) < kBulletReach * kBulletReach) {
      effects.push_back({Effect::Type::kHit, bullet.shooter, bullet.target, bullet.attack, {}});
    } else {
      bullet.place = bullet.place + stride(bullet.place, aim, kBulletSpeed);
      bullets_[kept++] = bullet;
    }
  }
  while (bullets_.size() > kept) bullets_.pop_back();
}

void World::apply(const Effect& effect) {
  const auto [type, actor, target, amount, spot] = effect;
  switch (type) {
    case Effect::Type::kStep:
      if (!terrain_.is_crowded(spot, actor)) terrain_.move(actor, spot);
      break;
    case Effect::Type::kHit:
      hit(effect);
      break;
    case Effect::Type::kFire:
      if (!bullets_.full()) bullets_.push_back({spot, actor, target, amount});
      break;
    case Effect::Type::kHarvest:
      units_[target].hp -= amount;
      any_dying_ = any_dying_ || units_[target].hp <= 0;
      break;
    case Effect::Type::kPay:
      if (int& purse = money[units_[actor].side]; purse >= amount) {
        purse -= amount;
      } else {
        units_[actor].order = {};
      }
      break;
    case Effect::Type::kCreate:
      create(actor);
      break;
  }
}

void World::hit(const Effect& effect) {
  Unit& victim = units_[effect.target];
  const int damage = effect.amount - victim.kind->defence;
  if (damage <= 0 || victim.hp <= 0) return;
  victim.hp -= damage;
  victim.hurt_tick = tick_;
  victim.last_attacker = effect.actor;
  if (victim.hp <= 0) {
    any_dying_ = true;
  } else if (victim.idle() && victim.attack > 0 && effect.actor != kNobody) {
    command(effect.target, Order::attack(effect.actor));
  }
}

void World::create(UnitIndex builder) {
  Unit& unit = units_[builder];
  if (unit.order.product == nullptr) return;  // It could not pay.
  const Kind& product = *unit.order.product;
  const auto put = [&](Place spot) {
    return terrain_.is_free(spot) && add(product, unit.side, spot) != kNobody;
  };
  if (unit.does(Order::Verb::kBuild)) {
    if (!put(unit.order.site)) money[unit.side] += product.cost;
    unit.order = {};
  } else if (std::ranges::any_of(kExits, [&](Place exit) {
               return put(place(builder) + exit * unit.order.turn);
             })) {
    unit.order = {};
  }
}

void World::bury() {
  any_dying_ = false;
  for (UnitIndex index = 0; index < count(); ++index) {
    const Unit& unit = units_[index];
    if (unit.hp > 0) continue;
    const Kind* killer = unit.last_attacker == kNobody ? nullptr : units_[unit.last_attacker].kind;
    deaths_.push_back({unit.kind, unit.side, place(index), killer});
  }
  for (UnitIndex index = count(); index-- > 0;) {
    if (units_[index].hp <= 0) remove(index);
  }
}

CellSet World::visible_cells(int side) const {
  std::array<std::uint32_t, kSide> rows{};
  for (UnitIndex index = 0; index < count(); ++index) {
    if (units_[index].side != side) continue;
    const int cell = cell_of(place(index));
    const int sight = units_[index].kind->sight;
    for (int y = std::max(cell / kSide - sight, 0); y <= std::min(cell / kSide + sight, kSide - 1);
         ++y) {
      const int reach = sight - std::abs(y - cell / kSide);
      const int end = std::min(cell % kSide + reach + 1, kSide);
      rows[y] |= (1U << end) - (1U << std::max(cell % kSide - reach, 0));
    }
  }
  CellSet cells;
  for (int y = kSide; y-- > 0;) (cells <<= kSide) |= rows[y];
  return cells;
}

std::string World::text() const {
  std::string cells(kCells, '.');
  for (int cell = 0; cell < kCells; ++cell) {
    if (terrain_.walls[cell]) cells[cell] = '#';
  }
  for (const Bullet& bullet : bullets_) cells[cell_of(bullet.place)] = '*';
  for (UnitIndex index = count(); index-- > 0;) {
    const char letter = units_[index].kind->letter;
    cells[cell_of(place(index))] =
        units_[index].side == 0 ? letter : static_cast<char>(std::tolower(letter));
  }
  std::string picture;
  for (int cell = 0; cell < kCells; ++cell)
    picture += {cells[cell], cell % kSide == kSide - 1 ? '\n' : ' '};
  return picture;
}

}  // namespace elf::rts
