#include "selfplay/ownership.h"

#include "games/go/go.h"
#include "games/go/sgf.h"
#include "tests/selfplay/fake_network.h"
#include "tests/support.h"

namespace elf {
namespace {

TEST(Ownership, WallsShareTheBoardAndALoneInvaderIsDead) {
  const GameType type("go:size=7");
  const auto game = type.create_turn_game();
  // Each side has four eyes. White's stone in the top left corner is in one of black's.
  const char* text = "(;SZ[7]AB[ca:cg][ab:bb][ad:bd][af:bf]AW[aa][da:eg][fb:gb][fd:gd][ff:gf])";
  go::as_go(*game).set_position(go::parse_sgf(text)[0].last_position());
  const auto network = std::make_shared<FakeNetwork>();
  for (const Agent& agent : {Agent::rollout(), Agent::network(network)}) {
    const std::vector<double> owners = expected_ownership(type, *game, agent, [] { return false; });
    ASSERT_EQ(owners.size(), 49);
    for (int point = 0; point < 49; ++point) {
      EXPECT_NEAR(owners[point], point % 7 < 3 ? 1 : -1, 0.1) << point;
    }
    EXPECT_THAT(expected_ownership(type, *game, agent, [] { return true; }), testing::IsEmpty());
  }
  EXPECT_GT(network->rows, 0);
}

}  // namespace
}  // namespace elf
