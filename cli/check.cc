#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "elf_core/conformance.h"

namespace elf::cli {
namespace {

// What the process that plays tells the one that watches it.
struct Findings {
  Trail trail;
  bool finished = false;
  std::array<char, 4096> fault{};
};

[[noreturn]] void play(const GameType& type, int episodes, std::uint64_t seed, Findings& findings) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    check_conformance(type, episodes, seed, findings.trail);
  } catch (const std::exception& error) {
    std::string_view(error.what()).copy(findings.fault.data(), findings.fault.size() - 1);
  }
  findings.finished = true;
  std::fflush(nullptr);
  _exit(0);
}

// Returns how the process ended, or nothing if one call took longer than `patience`.
std::optional<int> supervise(pid_t child, const Trail& trail, Seconds patience) {
  Clock::time_point since = Clock::now();
  int status = 0;
  for (std::uint64_t calls = 0; waitpid(child, &status, WNOHANG) == 0;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (const std::uint64_t now = trail.calls; now != std::exchange(calls, now))
      since = Clock::now();
    if (Clock::now() - since < patience) continue;
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    return std::nullopt;
  }
  return status;
}

}  // namespace

int check_command(Arguments& arguments) {
  std::string game;
  int episodes = 100;
  std::uint64_t seed = 0;
  float patience = 10;
  arguments.game(game);
  arguments.option("--episodes", episodes, "How many to play, at random");
  arguments.option("--seed", seed, "Of the first episode; the next ones count on from it");
  arguments.option("--patience", patience, "Seconds that one call of the game may take");
  if (!arguments.parse()) return 0;
  require_range("--episodes", episodes, 1, std::numeric_limits<int>::max());
  require_range("--patience", patience, 0.01F, 86'400);
  const GameType type(game);

  // The game plays in a process of its own, so that a crash or an endless loop is explained too.
  void* shared =
      mmap(nullptr, sizeof(Findings), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::bad_alloc();
  Findings& findings = *new (shared) Findings;
  const pid_t child = fork();
  require(child >= 0, "cannot start a process for the game");
  if (child == 0) play(type, episodes, seed, findings);
  const std::optional<int> status = supervise(child, findings.trail, Seconds(patience));

  std::string fault = findings.fault.data();
  if (!findings.finished) {
    std::string end = fmt::format("does not return within {} s", patience);
    if (status && WIFSIGNALED(*status))
      end = fmt::format("crashes: {}", strsignal(WTERMSIG(*status)));
    if (status && WIFEXITED(*status)) end = "ends the process";
    fault = fmt::format("{}: `{}` {} ({})", type.name(), findings.trail.call, end,
                        findings.trail.describe());
  }
  Json result = {{"game", type.name()}, {"passed", fault.empty()}, {"steps", findings.trail.steps}};
  if (!fault.empty()) result.update({{"fault", fault}, {"seed", findings.trail.seed}});
  if (arguments.json()) print_line(json_text(result));
  require(fault.empty(), "{}", fault);
  if (!arguments.json()) {
    print_line(fmt::format("{} passes: {} episodes, {} steps", type.name(), episodes,
                           findings.trail.steps));
  }
  return 0;
}

}  // namespace elf::cli
