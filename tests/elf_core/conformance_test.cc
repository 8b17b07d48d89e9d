#include "elf_core/conformance.h"

#include "tests/support.h"
#include "tests/toy_games.h"

namespace elf {
namespace {

TEST(Conformance, EveryRegisteredGamePasses) {
  ASSERT_FALSE(registered_games().empty());
  for (const GameEntry& entry : registered_games()) {
    EXPECT_NO_THROW(check_conformance(GameType(entry.name), 20));
  }
}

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

TEST(Conformance, NamesPlantedFaults) {
  EXPECT_ERROR(check_conformance(type_of<Unwritten>(), 1),
               "seed 0, step 0: element 1 of 'place' is left unwritten");
  EXPECT_ERROR(check_conformance(type_of<OutOfBounds>(), 1), "outside its bounds");
  EXPECT_ERROR(check_conformance(type_of<Endless>(), 1), "outlasts max_steps");
  EXPECT_ERROR(check_conformance(type_of<Unseeded>(), 1), "give another state");
  EXPECT_ERROR(check_conformance(type_of<SharedState>(), 1), "copy changes the original");
}

}  // namespace
}  // namespace elf
