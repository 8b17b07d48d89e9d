#include "games/minirts/unit_commands.h"

#include "games/minirts/kinds.h"

namespace elf::rts::mini {
namespace {

enum Command : std::uint8_t { kMoveTo, kAttackAt, kGatherAt, kBuildAt, kNoCommand, kCommands };

constexpr std::array<const Kind*, 5> kProducts = {&kWorker, &kMelee, &kRanged, &kBarracks, &kBase};

bool can_make(const Unit& builder, const Kind& product) {
  if (!product.mobile()) return builder.is(kWorker);
  return builder.is(&product == &kWorker ? kBase : kBarracks) && builder.idle();
}

// A target is the fitting unit in sight that is nearest to the cell. A unit that cannot obey
// gets no order.
Order order_for(const World& world, const View& view, const Unit& unit, int command, Place spot,
                const Kind& product) {
  const auto in_sight = [&](int side, bool deposit) {
    return world.nearest(side, spot, kAnywhere, [&](UnitIndex at) {
      return view.sees(at) && world[at].is(kDeposit) == deposit;
    });
  };
  if (command == kMoveTo && unit.kind->mobile()) return Order::move(spot);
  if (command == kAttackAt && unit.kind->mobile()) {
    UnitIndex target = in_sight(1 - unit.side, false);
    if (target == kNobody) target = world.first(1 - unit.side, kBase);
    if (target != kNobody) return Order::attack(target);
  }
  if (command == kGatherAt && unit.is(kWorker)) {
    const UnitIndex own = in_sight(unit.side, true);
    const UnitIndex deposit = own != kNobody ? own : in_sight(1 - unit.side, true);
    const UnitIndex base = world.first(unit.side, kBase);
    if (deposit != kNobody && base != kNobody) return Order::gather(deposit, base);
  }
  if (command == kBuildAt && can_make(unit, product)) {
    return product.mobile() ? Order::produce(product) : Order::build(product, spot);
  }
  return {};
}

}  // namespace

std::vector<ActionSpec> command_parts(int commands) {
  return {{"unit", kCells, commands},
          {"target", kCells, commands},
          {.name = "command",
           .choices = kCommands,
           .count = commands,
           .labels = {"move", "attack", "gather", "build", "nothing"}},
          {.name = "product",
           .choices = kProducts.size(),
           .count = commands,
           .labels = {"worker", "melee", "ranged", "barracks", "base"}}};
}

void write_command_mask(const World& world, const View& view, int commands,
                        std::span<std::uint8_t> mask) {
  std::array<std::uint8_t, kCells> units{};
  std::array<std::uint8_t, kCells> targets;
  std::array<std::uint8_t, kCommands> verbs{};
  std::array<std::uint8_t, kProducts.size()> products{};
  targets.fill(1);
  verbs[kNoCommand] = 1;
  view.for_each_unit([&](UnitIndex index, const Unit& unit, bool own) {
    if (!own || unit.is(kDeposit)) return;
    units[view.cell(index)] = 1;
    verbs[kMoveTo] = verbs[kAttackAt] |= std::uint8_t{unit.kind->mobile()};
    verbs[kGatherAt] |= std::uint8_t{unit.is(kWorker)};
    for (std::size_t product = 0; product < kProducts.size(); ++product) {
      const Kind& kind = *kProducts[product];
      if (can_make(unit, kind) && world.money[unit.side] >= kind.cost)
        verbs[kBuildAt] = products[product] = 1;
    }
  });
  // Every part needs a choice, even when it is of no account.
  if (verbs[kBuildAt] == 0) products[0] = 1;
  if (std::ranges::count(units, 1) == 0) units[0] = 1;
  auto out = mask.begin();
  for (const auto part : std::array<std::span<std::uint8_t>, 4>{units, targets, verbs, products}) {
    for (int command = 0; command < commands; ++command) out = std::ranges::copy(part, out).out;
  }
}

void carry_out_commands(World& world, const View& view, std::span<const std::int32_t> choices) {
  const std::size_t commands = choices.size() / 4;
  for (std::size_t slot = 0; slot < commands; ++slot) {
    const auto part = [&](int index) { return choices[index * commands + slot]; };
    const Place near = centre_of(view.mirrored(part(0)));
    const Place spot = centre_of(view.mirrored(part(1)));
    const auto order = [&](UnitIndex index) {
      return order_for(world, view, world[index], part(2), spot, *kProducts[part(3)]);
    };
    // The parts are chosen apart, so the unit that is named may not be one that can obey.
    const UnitIndex index = world.nearest(view.side(), near, kAnywhere, [&](UnitIndex at) {
      return order(at).verb != Order::Verb::kIdle;
    });
    if (index != kNobody) world.command(index, order(index));
  }
}

}  // namespace elf::rts::mini
