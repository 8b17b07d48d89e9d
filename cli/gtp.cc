#include "cli/commands.h"
#include "cli/gtp/engine.h"
#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf::cli {

int gtp_command(Arguments& arguments) {
  std::string model;
  gtp::EngineOptions options;
  auto& [seed, search, run] = options.thinker;
  int tree_megabytes = 1024;
  arguments.model(model);
  arguments.option("--simulations", options.simulations,
                   "The most for each move. 0 means 800 or, under a clock, all that it allows");
  arguments.option("--resign-below", options.resign_below, "A winrate, from 0 to 1");
  arguments.option("--tree-megabytes", tree_megabytes, "The most memory for the search tree");
  arguments.searching(seed, search, run);
  if (!arguments.parse()) return 0;
  require_range("--simulations", options.simulations, 0, Search::kMaxSimulations);
  require_range("--resign-below", options.resign_below, 0, 1);
  require_range("--tree-megabytes", tree_megabytes, 1, 1 << 16);
  // The tree is copied as it grows, and again when a move is played.
  search.most_nodes = (static_cast<std::size_t>(tree_megabytes) << 20) / (3 * sizeof(Node));

  const LoadOptions load{.placement = arguments.placement()};
  gtp::Engine(lower_case(model) == "uniform" ? nullptr : Model::load(model, load), options).serve();
  return 0;
}

}  // namespace elf::cli
