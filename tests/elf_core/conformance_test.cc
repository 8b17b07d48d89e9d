#include "elf_core/conformance.h"

#include "tests/support.h"
#include "tests/toy_games.h"

namespace elf {
namespace {

std::vector<std::string> registered_names() {
  std::vector<std::string> names;
  for (const GameEntry& entry : registered_games()) names.push_back(entry.name);
  return names;
}

using RegisteredGame = testing::TestWithParam<std::string>;

TEST_P(RegisteredGame, Passes) {
  const GameType type(GetParam());
  const bool large = row_bytes(type.spec().observations) > 1000;
  EXPECT_NO_THROW(check_conformance(type, large ? 1 : 20));
}

INSTANTIATE_TEST_SUITE_P(Conformance, RegisteredGame, testing::ValuesIn(registered_names()),
                         [](const auto& test) { return test.param; });

TEST(Conformance, TheInterfaceFitsOtherKindsOfGame) {
  EXPECT_NO_THROW(check_conformance(type_of<Stones>(), 10));
  EXPECT_NO_THROW(check_conformance(type_of<Drift>(), 10));
  EXPECT_NO_THROW(check_conformance(type_of<Skirmish>(), 10));
  EXPECT_ERROR(type_of<Skirmish>().create_turn_game(), "not a turn-based game");
}

struct Unwritten : Drift {
  using Drift::Drift;
  void observe(int /*player*/, Row row) const override { row.get<float>()[0] = 0; }
};

struct OutOfBounds : Drift {
  using Drift::Drift;
  void observe(int /*player*/, Row row) const override { std::ranges::fill(row.get<float>(), 31); }
};

struct NotANumber : Drift {
  using Drift::Drift;
  void observe(int /*player*/, Row row) const override { std::ranges::fill(row.get<float>(), NAN); }
};

struct Endless : Drift {
  using Drift::Drift;
  Status status() const override { return Status::kRunning; }
};

struct Unseeded : Drift {
  using Drift::Drift;
  void reset(std::uint64_t /*seed*/) override {
    static std::uint64_t calls = 0;
    Drift::reset(++calls);
  }
};

struct SharedState : Drift {
  using Drift::Drift;
  void observe(int /*player*/, Row row) const override {
    std::ranges::fill(row.get<float>(), *steps);
  }
  void step(std::span<const Action> /*actions*/, std::span<float> /*rewards*/) override {
    ++*steps;
  }
  std::unique_ptr<Game> clone() const override { return std::make_unique<SharedState>(*this); }
  std::shared_ptr<float> steps = std::make_shared<float>();
};

struct OneSeed : Drift {
  using Drift::Drift;
  void reset(std::uint64_t /*seed*/) override { Drift::reset(42); }
};

struct Overruns : Drift {
  using Drift::Drift;
  void observe(int /*player*/, Row row) const override {
    std::fill_n(row.get<float>().data(), 3, 0);
  }
};

struct Refuses : Drift {
  using Drift::Drift;
  void step(std::span<const Action> /*actions*/, std::span<float> /*rewards*/) override {
    throw std::logic_error("no");
  }
};

struct StraySpot : Drift {
  using Drift::Drift;
  Picture picture(int /*viewer*/) const override { return Picture::grid(1, 1); }
};

TEST(Conformance, NamesPlantedFaults) {
  EXPECT_ERROR(check_conformance(type_of<StraySpot>(), 1), "has a spot for move 0");
  EXPECT_ERROR(check_conformance(type_of<Unwritten>(), 1),
               "leaves element [1] of 'place' unwritten");
  EXPECT_ERROR(check_conformance(type_of<OutOfBounds>(), 1), "outside its bounds");
  EXPECT_ERROR(check_conformance(type_of<NotANumber>(), 1), "writes nan to element [0]");
  EXPECT_ERROR(check_conformance(type_of<Endless>(), 1), "the game never ends");
  EXPECT_ERROR(check_conformance(type_of<Unseeded>(), 1), "some chance ignores the seed");
  EXPECT_ERROR(check_conformance(type_of<SharedState>(), 1), "a copy shares state");
  EXPECT_ERROR(check_conformance(type_of<OneSeed>(), 1), "the seed is ignored");
  EXPECT_ERROR(check_conformance(type_of<Overruns>(), 1), "`observe` writes outside 'place'");
  EXPECT_ERROR(
      check_conformance(type_of<Refuses>(), 1, 7),
      "`step` throws \"no\" on the last move, which the legal mask allowed (seed 7, after");
}

template <void (*Spoil)(GameSpec&)>
struct Spoiled : Drift {
  using Drift::Drift;
  GameSpec spec() const override {
    GameSpec spec = Drift::spec();
    Spoil(spec);
    return spec;
  }
};

void no_limit(GameSpec& spec) { spec.max_steps = 0; }
void reserved_name(GameSpec& spec) { spec.observations[0].name = "reward"; }
void no_count(GameSpec& spec) { spec.actions[0].count = 0; }
void bad_symmetry(GameSpec& spec) { spec.symmetries = {{{7}, {}}}; }

TEST(Conformance, AnUnfitSpecIsRefusedAtOnce) {
  EXPECT_ERROR(type_of<Spoiled<no_limit>>(), "must give `max_steps`");
  EXPECT_ERROR(type_of<Spoiled<reserved_name>>(), "cannot be named 'reward'");
  EXPECT_ERROR(type_of<Spoiled<no_count>>(), "action part 'push'");
  EXPECT_ERROR(type_of<Spoiled<bad_symmetry>>(), "not a permutation");
}

}  // namespace
}  // namespace elf
