// Capture the Flag: five athletes a side carry a flag from the middle to their own base, and the
// first side to do so five times wins. The rules are those of the game in ELF (Tian et al., 2017).

#include <utility>

#include "elf_core/error.h"
#include "elf_core/registry.h"
#include "games/rts/rts_game.h"

namespace elf::rts {
namespace {

constexpr Kind kHome{
    .id = 0, .letter = 'B', .hp = 100, .defence = 1'000'000, .sight = 5, .build_time = 1};
constexpr Kind kAthlete{.id = 1,
                        .letter = 'A',
                        .hp = 100,
                        .sight = 3,
                        .speed = 0.1F,
                        .attack = 10,
                        .range = 1,
                        .cooldown = 15};
constexpr Kind kCarrier = [] {
  Kind kind = kAthlete;
  kind.id = 2;
  kind.letter = 'C';
  kind.look = Look::kBearer;
  return kind;
}();
constexpr Kind kFlag{.id = 3, .letter = '!', .hp = 1, .defence = 1'000'000, .look = Look::kFlag};
constexpr int kKinds = 4;

constexpr int kNeutral = 2;  // The flag's side.
constexpr int kTeam = 5;
constexpr int kWinningScore = 5;
constexpr int kReviveTicks = 100;
constexpr float kMiddle = 9.5F;
constexpr float kTouching = 0.5F;  // A squared distance.
constexpr float kPointReward = 0.2F;
constexpr float kColumnReward = 0.01F;
constexpr int kFacts = 32;

enum Play : std::uint8_t { kRest, kFetch, kTackle, kRunHome, kProtect, kPlays };

class CaptureTheFlag final : public RtsGame {
 public:
  explicit CaptureTheFlag(Options& options)
      : RtsGame(options, 2, 30'000),
        handicap_(options.integer(
            "handicap", 0, 0, 10,
            "fifths added to the speed, attack and health of the first player's first team")) {}

  GameSpec spec() const override {
    GameSpec spec = common_spec(kFacts, View::planes(kKinds));
    spec.actions = {{.name = "play",
                     .choices = kPlays,
                     .labels = {"wait", "fetch", "tackle", "run home", "protect"}}};
    spec.scripts = {"simple"};
    spec.private_scripts = true;
    spec.free_options.emplace_back("handicap");
    return spec;
  }

  void observe(int player, Row row) const override {
    const View view(world(), side_of(player), fog(), side_of(player) == 1);
    write_facts(view, FactWriter(row.get<float>(0)));
    view.write_map(kKinds, row.get<std::uint8_t>(1));
  }

  void run_script(int /*script*/, int player, Rng& /*rng*/, Decision decision) const override {
    unsigned plays = world().first(kNeutral, kFlag) != kNobody ? 1U << kFetch : 1U << kTackle;
    if (world().first(side_of(player), kCarrier) != kNobody)
      plays = 1U << kRunHome | 1U << kProtect;
    decision.choices[0] = script_choice(plays);
  }

  std::unique_ptr<Game> clone() const override { return std::make_unique<CaptureTheFlag>(*this); }

 private:
  void set_up(Rng& rng) override {
    scores_ = {};
    revivals_ = {};
    dropped_.reset();
    const float row = middle();
    // The bases come first and never go, so a side's is the unit of that index.
    for (const int side : {0, 1}) world().add(kHome, side, {side == 0 ? 1.0F : 18.0F, row});
    world().add(kFlag, kNeutral, {middle(), row});
    for (int number = 0; number < 2 * kTeam; ++number) {
      const int side = number / kTeam;
      const int y = rng.below(18);
      Unit& unit = world()[world().add(
          kAthlete, side,
          place_at(side == 0 ? number : kSide + kTeam - 1 - number, y < 9 ? y : y + 2))];
      const int fifths = 5 + (side == side_of(0) ? handicap_ : 0);
      unit.speed *= static_cast<float>(fifths) / 5;
      unit.attack = unit.attack * fifths / 5;
      unit.hp = unit.max_hp = unit.hp * fifths / 5;
    }
  }

  void decide(int side, std::span<const std::int32_t> choices) override {
    const auto raised = [plays = raised_actions(choices[0])](Play play) {
      return (plays >> play & 1) != 0;
    };
    const auto send = [&](Order (*order)(UnitIndex), UnitIndex target) {
      for (UnitIndex index = 0; target != kNobody && index < world().count(); ++index) {
        if (world()[index].side == side && world()[index].is(kAthlete))
          world().command(index, order(target));
      }
    };
    if (raised(kFetch)) send(Order::approach, world().first(kNeutral, kFlag));
    if (raised(kTackle)) send(Order::attack, world().first(1 - side, kCarrier));
    const UnitIndex carrier = world().first(side, kCarrier);
    if (carrier == kNobody) return;
    if (raised(kRunHome)) world().command(carrier, Order::approach(side));
    if (raised(kProtect)) send(Order::attack, world()[carrier].last_attacker);
  }

  void after_tick() override {
    if (const std::optional<Place> spot = std::exchange(dropped_, std::nullopt)) {
      if (world().add(kFlag, kNeutral, *spot) == kNobody) dropped_ = nearby(*spot);
    }
    for (const World::Death& death : world().deaths()) {
      revivals_[death.side].push_back(world().tick() + kReviveTicks);
      if (death.kind == &kCarrier) dropped_ = death.place;
    }
    for (const int side : {0, 1}) {
      auto& due = revivals_[side];
      if (!due.empty() && due[0] <= world().tick() && world()[side].idle()) {
        world().command(side, Order::produce(kAthlete, side == 0 ? 1 : -1));
        due.erase(0);
      }
      if (const UnitIndex carrier = world().first(side, kCarrier); carrier != kNobody)
        carry(side, carrier);
    }
    if (const UnitIndex flag = world().first(kNeutral, kFlag); flag != kNobody) pick_up(flag);
  }

  // The middle lies between two cells. Always rounding it one way would favour a side.
  float middle() { return kMiddle + (rng().below(2) == 0 ? 0.001F : -0.001F); }

  // Another place to try for a flag that has no room.
  Place nearby(Place place) {
    const Place next = place + draw_place([&] { return rng().below(3) - 1; }) * 0.25F;
    return on_map(next) ? next : place;
  }

  void pick_up(UnitIndex flag) {
    const int lucky = rng().below(2);  // Both may arrive at once.
    for (const int side : {lucky, 1 - lucky}) {
      const UnitIndex index =
          world().nearest(side, world().place(flag), kTouching,
                          [&](UnitIndex at) { return world()[at].order.target == flag; });
      if (index == kNobody) continue;
      world()[index].kind = &kCarrier;
      world()[index].speed /= 3;
      carried_to_ = world().place(index).x;
      world().remove(flag);
      return;
    }
  }

  void carry(int side, UnitIndex index) {
    const Place place = world().place(index);
    reward(kColumnReward * (std::exchange(carried_to_, place.x) - place.x));
    if (squared_distance(place, world().place(side)) >= kTouching) return;
    Unit& carrier = world()[index];
    carrier.kind = &kAthlete;
    carrier.speed *= 3;
    carrier.order = {};
    dropped_ = Place{middle(), static_cast<float>(5 + rng().below(10))};
    const float sign = side == 0 ? 1 : -1;
    ++scores_[side] == kWinningScore ? finish(sign) : reward(kPointReward * sign);
  }

  std::string summary(int side) const override { return fmt::format("score {}", scores_[side]); }

  void draw_ground(Picture& picture) const override {
    constexpr Rgba kChalk = 0xffffff40;
    picture.line(kMiddle, -0.5, kMiddle, kSide - 0.5, 0.1, kChalk);
    picture.ring(kMiddle, kMiddle, 2.5, 0.1, kChalk);
  }

  // For each kind, own and then enemy: how many, their health, and their mean column.
  void write_facts(const View& view, FactWriter facts) const {
    std::array<std::array<float, 3>, std::size_t{2} * kKinds> sums{};
    std::array<int, 3> doing{};
    view.for_each_unit([&](UnitIndex index, const Unit& unit, bool own) {
      auto& [count, health, column] = sums[unit.kind->id + (own ? 0 : kKinds)];
      ++count;
      health += unit.health();
      column += view.mirrored(world().place(index)).x - kMiddle;
      if (!own || unit.is(kHome)) return;
      doing[0] += int{unit.is(kAthlete) && unit.idle()};
      doing[1] += int{unit.is(kAthlete) && unit.does(Order::Verb::kAttack)};
      doing[2] += int{unit.is(kCarrier) && unit.does(Order::Verb::kApproach)};
    });
    for (int index = 0; index < 2 * kKinds; ++index) {
      const auto [count, health, column] = sums[index];
      const float unit = index % kKinds == kAthlete.id ? 3 : 1;
      facts.add(count, unit);
      facts.add(health, unit);
      facts.add(column, 5 * std::max(count, 1.0F));
    }
    facts.add(doing[0], 3);
    facts.add(doing[1], 3);
    facts.add(doing[2]);
    for (const int side : {view.side(), 1 - view.side()}) facts.add(scores_[side], 3);
  }

  int handicap_;
  std::array<int, 2> scores_{};
  std::array<FlatList<int, kTeam>, 2> revivals_;  // The ticks at which they are due.
  std::optional<Place> dropped_;                  // Where the flag appears on the next tick.
  float carried_to_ = 0;                          // The carrier's column on the last tick.
};

const Registration<CaptureTheFlag> kRegistration("capture_the_flag",
                                                 "Real-time: carry a flag home five times");

}  // namespace
}  // namespace elf::rts
