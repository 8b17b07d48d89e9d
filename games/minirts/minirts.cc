// MiniRTS: gather, build an army, and destroy the other's base. The rules are those of the game in
// ELF (Tian et al., 2017).

#include "elf_core/error.h"
#include "elf_core/registry.h"
#include "games/minirts/strategy.h"
#include "games/minirts/unit_commands.h"
#include "games/rts/rts_game.h"

namespace elf::rts::mini {
namespace {

constexpr int kFacts = 64;

// What the units of one kind and one side add up to.
struct Tally {
  int count = 0;
  float health = 0;
  int idle = 0;
  int attacking = 0;
  int hurt = 0;               // Lately.
  float nearest = 2 * kSide;  // To the player's corner,
  float farthest = 0;         // by the sum of the coordinates.
};

class MiniRts final : public RtsGame {
 public:
  static constexpr bool kSpecDeclaresMasks = true;

  explicit MiniRts(Options& options)
      : RtsGame(options, 2, 30'000),
        commands_(options.integer(
            "unit_commands", 0, 0, 16,
            "commands to single units in a decision; 0 means the nine strategic actions")) {}

  GameSpec spec() const override {
    GameSpec spec = common_spec(kFacts, View::planes(kKinds));
    spec.actions = {{.name = "strategy",
                     .choices = kStrategies,
                     .labels = {"wait", "worker", "barracks", "melee", "ranged", "attack",
                                "attack in sight", "hit and run", "defend"}}};
    if (commands_ > 0) spec.actions = command_parts(commands_);
    spec.masked = commands_ > 0;
    spec.scripts = {"simple", "hit_and_run"};
    spec.private_scripts = true;
    spec.training_options = {"opponent_frame_skip=20"};
    return spec;
  }

  void observe(int player, Row row) const override {
    const View view = view_of(side_of(player));
    write_facts(view, FactWriter(row.get<float>(0)));
    view.write_map(kKinds, row.get<std::uint8_t>(1));
  }

  void write_mask(int player, std::span<std::uint8_t> mask) const override {
    if (commands_ == 0) {
      std::ranges::fill(mask, 1);
    } else {
      write_command_mask(world(), view_of(side_of(player)), commands_, mask);
    }
  }

  void run_script(int script, int player, Rng& /*rng*/, Decision decision) const override {
    const auto choose = script == 0 ? simple_script : hit_and_run_script;
    std::ranges::fill(decision.choices, 0);
    decision.choices[0] = script_choice(choose(world(), view_of(side_of(player))));
  }

  std::unique_ptr<Game> clone() const override { return std::make_unique<MiniRts>(*this); }

 private:
  View view_of(int side) const {
    return {world(), side, fog(), mirror_x_ != (side == 1), mirror_y_ != (side == 1)};
  }

  void set_up(Rng& rng) override {
    mirror_x_ = rng.below(2) == 1;
    mirror_y_ = rng.below(2) == 1;
    const View mirror = view_of(0);
    for (const int side : {0, 1}) {
      Place base{};
      Place deposit{};
      while (base == deposit || !world().terrain().is_free(mirror.mirrored(deposit))) {
        base = draw_place([&] { return (rng.below(kSide) + 40 * side) / 3; });
        deposit = base + draw_place([&] { return rng.below(9) - 4; });
      }
      world().add(kDeposit, side, mirror.mirrored(deposit));
      world().add(kBase, side, mirror.mirrored(base));
      world().money[side] = 200;
    }
    for (const int side : {0, 1}) {
      for (const Kind* kind : {&kWorker, &kWorker, &kWorker, &kBarracks, &kMelee, &kRanged}) {
        if (rng.below(kind == &kBarracks ? 5 : 2) != 0) continue;
        const Place place = draw_place([&] { return 2 + rng.below(6) + 10 * side; });
        world().add(*kind, side, mirror.mirrored(place));
      }
    }
  }

  void decide(int side, std::span<const std::int32_t> choices) override {
    if (commands_ > 0 && choices[0] >= 0) {
      carry_out_commands(world(), view_of(side), choices);
    } else {
      carry_out(world(), view_of(side), raised_actions(choices[0]));
    }
  }

  // If the last two bases fall together, nobody can win any more.
  void after_tick() override {
    if (world().deaths().empty()) return;
    const int lead =
        int{world().first(0, kBase) != kNobody} - int{world().first(1, kBase) != kNobody};
    if (lead != 0) finish(static_cast<float>(lead));
  }

  std::string summary(int side) const override {
    const UnitIndex base = world().first(side, kBase);
    return fmt::format("base {}, money {}", base == kNobody ? 0 : world()[base].hp,
                       world().money[side]);
  }

  bool summary_is_public() const override { return false; }

  void write_facts(const View& view, FactWriter facts) const {
    std::array<std::array<Tally, kKinds>, 2> tallies{};  // The enemy's, and the player's.
    std::array<Place, kKinds> places{};                  // Of the player's newest of each kind.
    int building = 0;
    view.for_each_unit([&](UnitIndex index, const Unit& unit, bool own) {
      const Place place = view.mirrored(world().place(index));
      Tally& tally = tallies[int{own}][unit.kind->id];
      ++tally.count;
      tally.health += unit.health();
      tally.nearest = std::min(tally.nearest, place.x + place.y);
      tally.farthest = std::max(tally.farthest, place.x + place.y);
      if (!own) return;
      tally.idle += int{unit.idle()};
      tally.attacking += int{unit.does(Order::Verb::kAttack)};
      tally.hurt += int{unit.hurt_tick > 0 && world().tick() - unit.hurt_tick < 60};
      building += int{unit.does(Order::Verb::kBuild)};
      places[unit.kind->id] = place;
    });
    const int money = world().money[view.side()];
    facts.add(world().tick(), 2000);
    facts.add(money, 200);
    for (const int price : {kWorker.cost, kMelee.cost, kBarracks.cost}) facts.add(money >= price);
    facts.add(building);
    facts.add(std::sqrt(squared_distance(places[kBase.id], places[kDeposit.id])), 4);
    for (const Kind* kind : {&kDeposit, &kWorker, &kMelee, &kRanged, &kBarracks, &kBase}) {
      const Tally& own = tallies[1][kind->id];
      const Tally& enemy = tallies[0][kind->id];
      const float unit = kind->mobile() ? 2 : 1;
      facts.add(own.health, unit);
      facts.add(enemy.health, unit);
      if (kind == &kDeposit) continue;
      for (const int number : {own.count, own.idle, own.hurt, enemy.count}) facts.add(number, unit);
      facts.add(own.farthest, kSide);
      facts.add(2 * kSide - enemy.nearest, kSide);
      if (!kind->mobile()) continue;
      facts.add(own.attacking, unit);
      facts.add(own.count > 0 ? own.nearest : 0, kSide);
    }
  }

  int commands_;
  bool mirror_x_ = false;
  bool mirror_y_ = false;
};

const Registration<MiniRts> kRegistration(
    "minirts", "Real-time strategy: gather, build and destroy the other's base");

}  // namespace
}  // namespace elf::rts::mini
