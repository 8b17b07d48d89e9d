#include "games/go/sgf.h"

#include "elf_core/random.h"
#include "tests/support.h"

namespace elf::go {
namespace {

// The same for any spelling of one game.
std::string canonical(std::string_view text) { return sgf_text(parse_sgf(text)[0]); }

TEST(Sgf, ReadsWhatServersWrite) {
  const std::string clean = canonical("(;SZ[9]KM[7.5];B[cc];W[];B[dd])");
  EXPECT_THAT(clean, testing::HasSubstr("SZ[9]KM[7.5]\n;B[cc];W[];B[dd])"));
  for (const char* text : {
           "\xEF\xBB\xBF(;KM[7.50]SZ[9]\r\n;B[cc]\r\n\r\n;W[tt]\r\n;B[dd])\r\n",
           "From: (a server)\n( ; SiZe[9:9] KoMi[375]; Black [cc];White[pass];B[DD]) the end",
           "(;sz[9]km[750]C[Caf\xE9 \\] (;B[aa\\])];b[cc];w[ ];b[dd])",
           "(;SZ[9]KM[7,5];B[cc](;W[](;B[dd])(;B[ee]))(;W[ff];B[ff]))",
           "(;SZ[9]HA[0];KM[3.75];B[cc]BL[12];W[];B[dd])(;SZ[5];B[aa])",
       }) {
    EXPECT_EQ(canonical(text), clean) << text;
  }
}

TEST(Sgf, SetsUpStonesAndHandicaps) {
  const std::string picture = parse_sgf("(;SZ[9]AB[cg][gc];W[ee])")[0].last_position().text();
  for (const char* text : {"(;SZ[9]HA[2];W[ee])", "(;SZ[9]HA[2];AB[cg:dh][gc];AE[dg:dh][ch];W[ee])",
                           "(;SZ[9]HA[2];B[cg];B[gc];W[ee])"}) {
    EXPECT_EQ(parse_sgf(text)[0].last_position().text(), picture) << text;
    EXPECT_EQ(parse_sgf(canonical(text))[0].last_position().text(), picture) << text;
  }
  EXPECT_EQ(parse_sgf("(;HA[2]AB[dp][pd])")[0].last_position().mover(), kWhite);
}

TEST(Sgf, NamesThePlaceAndCauseOfAFault) {
  EXPECT_ERROR(parse_sgf("hello"), "1:1: no SGF game");
  EXPECT_ERROR(parse_sgf("(;SZ[9]\n;B[aa]\n ;W[aa])"), "3:3: the move at A9 is on a stone");
  EXPECT_ERROR(parse_sgf("(;SZ[9]\r;B[jj])"), "2:2: 'jj' is no point");
  EXPECT_ERROR(parse_sgf("(;SZ[9]AB[ab][ba];W[aa])"), "suicide");
  EXPECT_ERROR(parse_sgf("(;SZ[9]AB[ab][ba]AW[aa])"), "no liberty");
  EXPECT_ERROR(parse_sgf("(;SZ[21])"), "1:3: the board must be square");
  EXPECT_ERROR(parse_sgf("(;GM[2])"), "not a game of Go");
  EXPECT_ERROR(parse_sgf("(;KM[nan])"), "no komi");
  EXPECT_ERROR(parse_sgf("(;B[aa];W[bb"), "1:10: this '[' is never closed");
  EXPECT_ERROR(parse_sgf("(;B[aa]"), "ends inside a game");
}

TEST(Sgf, TakesAnyNestingAndRefusesEndlessGames) {
  std::string nested = "(;SZ[9]";
  for (int move = 0; move < Record::kMaxSteps; ++move) nested += "(;B[]";
  EXPECT_EQ(parse_sgf(nested + std::string(Record::kMaxSteps + 1, ')'))[0].steps.size(), 10'000);
  EXPECT_ERROR(parse_sgf(nested + ";B[])"), "over 10000 moves");
}

std::string repeated(std::string_view text, int times) {
  std::string whole;
  while (times-- > 0) whole += text;
  return whole;
}

TEST(Sgf, RefusesWhatWouldOutweighTheFile) {
  EXPECT_EQ(parse_sgf(repeated("(;B[])", 10'000)).size(), 10'000);
  EXPECT_ERROR(parse_sgf(repeated("(;B[])", 20'000)), "too many games or set-ups for its size");
  EXPECT_ERROR(parse_sgf(repeated("(;AE[aa:ss])", 3000)), "too many games or set-ups");
  const std::string node = fmt::format(";{}", repeated("TR[aa][bb]", 5000));
  EXPECT_EQ(parse_sgf(fmt::format("({0}{0};B[aa])", node))[0].steps.size(), 1);
  EXPECT_ERROR(parse_sgf(fmt::format("({}B[aa])", node)), "a node has over 10,000 values");
}

TEST(Sgf, ASoftLineBreakIsNoText) {
  EXPECT_EQ(parse_sgf("(;C[a\\\r\nb\\\nc\\\\\nd])")[0].comment, "abc\\\nd");
}

TEST(Sgf, EveryCutAndChangeOfAFileLoadsOrIsRefused) {
  const std::string text = "(;SZ[9]HA[2]KM[0.5]AB[cg:dg]PL[W];W[ee]C[a\\]b](;B[tt])(;B[aa]))";
  Rng rng;
  int refused = 0;
  for (std::size_t trial = 0; trial < 600; ++trial) {
    std::string changed = text.substr(0, trial);
    if (trial >= text.size()) changed[rng.below(text.size())] = text[rng.below(text.size())];
    try {
      const Record record = parse_sgf(changed)[0];
      EXPECT_EQ(parse_sgf(sgf_text(record))[0].last_position().text(),
                record.last_position().text());
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Ge(text.size()), testing::Lt(550)));
}

TEST(Sgf, APointThatIsSetUpTwiceIsWrittenAsItEndsUp) {
  EXPECT_THAT(canonical("(;SZ[5]AW[aa]AB[aa][bb]AE[bb])"), testing::HasSubstr("AE[bb]AB[aa])"));
}

TEST(Sgf, NoHandicapStonesAreImpliedAfterASetUp) {
  const Position position = parse_sgf("(;SZ[9]HA[2]AE[aa];W[ee])")[0].last_position();
  EXPECT_THAT(position.board().all_stones(), testing::SizeIs(1));
}

TEST(Sgf, AHandicapAfterTheFirstMoveAddsNoStonesToACopy) {
  const Position position = parse_sgf(canonical("(;SZ[9];W[ee];HA[2])"))[0].last_position();
  EXPECT_THAT(position.board().all_stones(), testing::SizeIs(1));
}

TEST(Sgf, NamesStayText) {
  const Record record{.komi = 150, .black = "a]B[aa]\\", .result = "W+R"};
  const Record read = parse_sgf(sgf_text(record))[0];
  EXPECT_EQ(read.black, record.black);
  EXPECT_EQ(read.komi, 150);
  EXPECT_THAT(read.steps, testing::IsEmpty());
}

TEST(Sgf, OnlyAResultOnTheBoardHasAScore) {
  const auto score = [](const char* result) { return Record{.size = 9, .result = result}.score(); };
  EXPECT_EQ(score("W+34.50"), -34.5F);
  EXPECT_EQ(score("B+ 2,5"), 2.5F);
  EXPECT_EQ(score("b+Resign"), 9);
  EXPECT_EQ(score("Draw"), 0);
  for (const char* result : {"", "?", "B+T", "W+Illegal", "B+inf", "B+-3"}) {
    EXPECT_FALSE(score(result));
  }
}

}  // namespace
}  // namespace elf::go
