// libFuzzer's entry to each reader, which ELF_READER names. A reader may throw Error; anything else
// is a finding. scripts/fuzz runs them.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "cli/gtp/engine.h"
#include "elf_core/action_space.h"
#include "elf_core/error.h"
#include "elf_core/notation.h"
#include "elf_core/text.h"
#include "games/go/sgf.h"
#include "models/self_check.h"
#include "selfplay/record_reader.h"
#include "tests/fuzz/model_mutator.h"

namespace elf {
namespace {

// The same file in memory each time, open at its start.
int file_of(std::string_view bytes) {
  static const int kFile = memfd_create("input", 0);
  if (ftruncate(kFile, 0) != 0 || pwrite(kFile, bytes.data(), bytes.size(), 0) < 0) std::abort();
  lseek(kFile, 0, SEEK_SET);
  return kFile;
}

std::string path_of(std::string_view bytes) {
  return fmt::format("/proc/self/fd/{}", file_of(bytes));
}

void read_model(std::string_view bytes) {
  const Model model(ModelFile::read(path_of(bytes)), {.check = false});
  // Nothing limits how long a valid model computes.
  std::int64_t elements = 0;
  for (const Value& value : model.graph().values) elements += value.row_size();
  if (elements < 1 << 16) model.run(probe_inputs(model.graph(), 2));
}

void read_game_records(std::string_view bytes) {
  std::ignore = read_records(path_of(bytes), [](const Transcript& transcript) {
    replay(transcript, [](const Game&, int) {});
  });
}

// What it reads, it writes in a form that gives the same game again.
void read_sgf_records(std::string_view bytes) {
  for (const go::Record& record : go::parse_sgf(bytes)) {
    std::ignore = record.score();
    const std::string board = record.last_position().text();
    try {
      if (go::parse_sgf(go::sgf_text(record)).at(0).last_position().text() != board) std::abort();
    } catch (const Error& error) {
      throw std::logic_error(error.what());
    }
  }
}

void read_gtp(std::string_view bytes) {
  // Its files stay in the working folder, which scripts/fuzz makes for it.
  if (bytes.find('/') != std::string_view::npos) return;
  // A command costs far more on the usual board, which an input can still ask for.
  std::string script = fmt::format("boardsize 5\n{}", bytes);
  // final_score and final_status_list play 400 games each, so most inputs get them as unknown ones.
  if (std::hash<std::string_view>{}(bytes) % 16 != 0) {
    const std::string lower = lower_case(script);
    for (auto at = lower.find("final_s"); at != std::string::npos;
         at = lower.find("final_s", at + 1)) {
      script[at] = 'x';
    }
  }
  dup2(file_of(script), STDIN_FILENO);
  const RunOptions run{.threads = 1, .batch_size = 1};
  cli::gtp::Engine(nullptr, {.thinker = {.run = run}, .simulations = 2}).serve();
}

void read_options(std::string_view bytes) {
  const GameType type(bytes);
  if (GameType(type.name()).name() != type.name()) std::abort();
  const auto game = type.create();
  const Table observation(type.spec().observations, 1);
  game->observe(0, observation.row(0));
  std::ignore = game->text();
}

// The first byte chooses the game.
void read_position(std::string_view bytes) {
  static const std::vector<GameType> kTypes = {GameType("connect4"), GameType("othello"),
                                               GameType("go:size=5"), GameType("go:handicap=2")};
  if (bytes.empty()) return;
  const GameType& type = kTypes[static_cast<unsigned char>(bytes[0]) % kTypes.size()];
  const auto game = type.create_turn_game();
  Notation(type).play(bytes.substr(1), *game);
  std::ignore = game->text();
}

using Reader = void (*)(std::string_view);

Reader chosen_reader() {
  static const Reader kChosen =
      std::map<std::string, Reader>{
          {"model", read_model}, {"records", read_game_records}, {"sgf", read_sgf_records},
          {"gtp", read_gtp},     {"options", read_options},      {"positions", read_position},
      }
          .at(std::getenv("ELF_READER"));
  return kChosen;
}

}  // namespace
}  // namespace elf

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    elf::chosen_reader()({reinterpret_cast<const char*>(data), size});
  } catch (const elf::Error&) {
    return 0;
  }
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  if (elf::chosen_reader() == elf::read_model && seed % 8 != 0) {
    const std::string changed = elf::mutated_model({reinterpret_cast<char*>(data), size}, seed);
    if (!changed.empty() && changed.size() <= most)
      return std::ranges::copy(changed, data).out - data;
  }
  return LLVMFuzzerMutate(data, size, most);
}
// NOLINTEND(readability-identifier-naming)
