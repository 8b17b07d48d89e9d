#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "cli/gtp/game_clock.h"
#include "cli/gtp/protocol.h"
#include "cli/gtp/thinker.h"
#include "cli/gtp/words.h"
#include "games/go/record.h"

namespace elf::cli::gtp {

struct EngineOptions {
  static constexpr int kUsualSimulations = 800;

  ThinkerOptions thinker;
  int simulations = 0;     // 0 means the usual number or, under a clock, as many as it allows.
  float resign_below = 0;  // A winrate.
};

// The commands of GTP, over one game. A command that throws leaves the game as it was.
class Engine {
 public:
  // With no model it is uniform.
  Engine(std::shared_ptr<const Model> model, const EngineOptions& options);

  // Answers requests until `quit` or the end of the input.
  void serve();

 private:
  using Handler = std::function<std::string(Words&)>;

  void add_game_commands();
  void add_record_commands();
  void add_time_commands();
  void add_search_commands();

  void set_record(go::Record record);
  void clear(int size);
  void play(go::Move move);
  std::string place_handicap(const std::vector<go::Move>& stones);
  std::string choose_handicap(int count);
  std::string status_list(const std::string& status) const;
  void set_time(const GameClock& clock);

  void begin_search(go::Color color, int simulations);
  // A positive `interval`, in seconds, sends analyses meanwhile.
  std::string generate(go::Color color, double interval);
  void analyze(go::Color color, double interval);

  std::shared_ptr<const Model> model_;
  EngineOptions options_;
  Connection connection_;
  std::map<std::string, Handler> handlers_;
  std::unique_ptr<Thinker> thinker_;
  go::Record record_;
  go::Position position_;  // The record's last.
  GameClock fresh_clock_;
  std::array<GameClock, 2> clocks_;
};

}  // namespace elf::cli::gtp
