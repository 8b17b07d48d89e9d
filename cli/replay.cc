#include "cli/commands.h"
#include "cli/output.h"
#include "games/go/sgf.h"
#include "selfplay/record_reader.h"

namespace elf::cli {

int replay_command(Arguments& arguments) {
  std::string path;
  std::int64_t number = 0;
  int every = 0;
  arguments.required("RECORDS", path, "A file that `--out` has written");
  arguments.option("--number", number, "The game to draw. All the others are only checked");
  arguments.option("--every", every, "The steps between two pictures. 0 draws only the end");
  if (!arguments.parse()) return 0;
  require_range("--every", every, 0, std::numeric_limits<int>::max());
  require(!go::has_sgf_suffix(path), "{} is SGF, which `elf view` shows", path);

  std::vector<std::string> pictures;
  std::int64_t games = 0;
  const std::string note = read_records(path, [&](const Transcript& transcript) {
    replay(transcript, [&](const Game& game, int step) {
      const bool due = step == std::ssize(transcript.moves) || (every > 0 && step % every == 0);
      if (due && transcript.number == number) pictures.push_back(game.text());
    });
    ++games;
  });
  if (!note.empty()) fmt::print(stderr, "elf: {}\n", note);
  require(!pictures.empty(), "{} has no game of number {}", path, number);
  if (arguments.json()) {
    print_line(json_text({{"games", games}, {"pictures", pictures}}));
  } else {
    std::ranges::for_each(pictures, print_line);
    print_line(fmt::format("All {} game(s) play back as they were recorded", games));
  }
  return 0;
}

}  // namespace elf::cli
