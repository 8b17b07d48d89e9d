#include "cli/gtp/engine.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "cli/progress.h"
#include "elf_core/error.h"
#include "elf_core/file.h"
#include "elf_core/text.h"
#include "games/go/go.h"
#include "games/go/life.h"
#include "games/go/sgf.h"

namespace elf::cli::gtp {
namespace {

std::string joined(const std::vector<std::string>& items, char separator) {
  std::string text;
  for (const std::string& item : items) (text += item) += separator;
  return text.substr(0, text.size() - 1);
}

std::string names_of(const std::vector<go::Move>& stones) {
  std::vector<std::string> names(stones.size());
  std::ranges::transform(stones, names.begin(), go::point_name, &go::Move::point);
  return joined(names, ' ');
}

// A model fits one size, which is that of the planes that it takes.
int size_for(const std::shared_ptr<const Model>& model) {
  if (!model) return go::kMaxSize;
  const std::string& game = model->file().game;
  if (!game.empty()) go::require_go(GameType(game), "GTP");
  const Shape& shape = model->graph().values[0].shape;
  return shape.empty() ? 0 : static_cast<int>(shape.back());
}

}  // namespace

Engine::Engine(std::shared_ptr<const Model> model, const EngineOptions& options)
    : model_(std::move(model)),
      options_(options),
      thinker_(std::make_unique<Thinker>(size_for(model_), model_, options.thinker)),
      record_{.size = size_for(model_), .komi = 7.5},
      position_(record_.last_position()) {
  handlers_ = {{"protocol_version", [](Words&) { return "2"; }},
               {"name", [](Words&) { return "elf"; }},
               {"version", [](Words&) { return ELF_VERSION; }},
               {"quit", [](Words&) { return ""; }},
               {"known_command",
                [this](Words& words) { return fmt::to_string(handlers_.contains(words.text())); }},
               {"list_commands", [this](Words&) {
                  std::vector<std::string> names(handlers_.size());
                  std::ranges::transform(handlers_, names.begin(),
                                         [](const auto& pair) { return pair.first; });
                  return joined(names, '\n');
                }}};
  add_game_commands();
  add_record_commands();
  add_time_commands();
  add_search_commands();
}

void Engine::serve() {
  while (const std::optional<Request> request = connection_.next()) {
    std::string response;
    try {
      require(!request->too_long, "syntax error: the line is too long");
      require(handlers_.contains(request->name), "unknown command");
      Words words(request->words);
      response = handlers_.at(request->name)(words);
    } catch (const Error& error) {
      connection_.refuse(error.what());
      continue;
    }
    connection_.succeed(response);
    if (request->name == "quit") return;
  }
}

void Engine::add_game_commands() {
  handlers_["boardsize"] = [this](Words& words) {
    clear(words.number<int>());
    return "";
  };
  handlers_["clear_board"] = [this](Words&) {
    clear(record_.size);
    return "";
  };
  handlers_["komi"] = [this](Words& words) {
    const auto komi = words.number<float>(-go::kMaxKomi);
    require_range("the komi", komi, -go::kMaxKomi, go::kMaxKomi);
    position_.set_komi(record_.komi = komi);
    thinker_->forget();
    return "";
  };
  handlers_["play"] = [this](Words& words) {
    const go::Move move = words.move(words.color(), record_.size);
    require(position_.is_legal(move), "illegal move");
    play(move);
    return "";
  };
  handlers_["undo"] = [this](Words&) {
    const auto moves = std::ranges::count_if(
        record_.steps, [](const auto& step) { return step.move.has_value(); });
    require(moves > 0, "cannot undo");
    go::Record shorter = record_;
    shorter.cut_before(static_cast<int>(moves) - 1);
    set_record(std::move(shorter));
    return "";
  };
  handlers_["fixed_handicap"] = [this](Words& words) {
    const int count = words.number<int>();
    require(count >= 2 && count <= go::most_fixed_handicap(record_.size),
            "invalid number of stones");
    return place_handicap(go::handicap_stones(record_.size, count));
  };
  handlers_["place_free_handicap"] = [this](Words& words) {
    return choose_handicap(words.number<int>());
  };
  handlers_["set_free_handicap"] = [this](Words& words) {
    std::vector<go::Move> stones;
    while (!words.empty()) {
      const go::Move stone = words.move(go::kBlack, record_.size);
      require(stone.point != go::kPass && std::ranges::count(stones, stone) == 0,
              "bad vertex list");
      stones.push_back(stone);
    }
    require(stones.size() >= 2 && std::ssize(stones) < position_.index_of(go::kPass),
            "bad vertex list");
    place_handicap(stones);
    return "";
  };
  handlers_["is_legal"] = [this](Words& words) {
    return position_.is_legal(words.move(words.color(), record_.size)) ? "1" : "0";
  };
  handlers_["all_legal"] = [this](Words& words) {
    const go::Color color = words.color();
    std::vector<go::Move> moves;
    for (int index = 0; index < position_.index_of(go::kPass); ++index) {
      const go::Move move{color, position_.point_of(index)};
      if (position_.is_legal(move)) moves.push_back(move);
    }
    return names_of(moves);
  };
}

void Engine::add_record_commands() {
  handlers_["showboard"] = [this](Words&) {
    const std::string picture = position_.text();
    return fmt::format("\n{}", picture.substr(0, picture.size() - 1));
  };
  handlers_["loadsgf"] = [this](Words& words) {
    const std::string path = words.path();
    const int move = words.empty() ? std::numeric_limits<int>::max() : words.number<int>(1);
    try {
      go::Record record = go::read_first_game(path);
      record.cut_before(move - 1);
      set_record(std::move(record));
    } catch (const Error& error) {
      fail("cannot load file: {}", error.what());
    }
    return position_.mover() == go::kBlack ? "black" : "white";
  };
  handlers_["printsgf"] = [this](Words& words) {
    // Without the names, whose text could end the response.
    const std::string text =
        go::sgf_text({record_.size, record_.komi, record_.handicap, {}, {}, {}, record_.steps});
    if (words.empty()) return std::string(trim(text));
    OutputFile(words.path()).write(text);
    return std::string();
  };
  handlers_["final_score"] = [this](Words&) { return go::score_text(go::final_score(position_)); };
  handlers_["final_status_list"] = [this](Words& words) {
    return status_list(lower_case(words.text()));
  };
}

void Engine::add_time_commands() {
  handlers_["time_settings"] = [this](Words& words) {
    set_time({words.number<double>(), words.number<double>(), words.number<int>()});
    return "";
  };
  handlers_["time_left"] = [this](Words& words) {
    const go::Color color = words.color();
    const auto seconds = words.number<double>(-1e9);
    clocks_[color].set_left(seconds, words.number<int>());
    return "";
  };
}

void Engine::add_search_commands() {
  handlers_["genmove"] = [this](Words& words) { return generate(words.color(), 0); };
  handlers_["lz-genmove_analyze"] = [this](Words& words) {
    go::Color color = position_.mover();
    const double interval = words.analysis(color);
    return fmt::format("play {}", generate(color, interval));
  };
  handlers_["lz-analyze"] = [this](Words& words) {
    go::Color color = position_.mover();
    const double interval = words.analysis(color);
    analyze(color, interval);
    return "";
  };
}

void Engine::set_record(go::Record record) {
  go::Position position = record.last_position();
  if (record.size != record_.size) {
    require(!model_, "the model was made for size {}, not {}", record_.size, record.size);
    thinker_ = std::make_unique<Thinker>(record.size, model_, options_.thinker);
  }
  thinker_->forget();
  record_ = std::move(record);
  position_ = std::move(position);
}

void Engine::clear(int size) {
  require(model_ ? size == record_.size : size >= go::kMinSize && size <= go::kMaxSize,
          "unacceptable size");
  set_record({.size = size, .komi = record_.komi});
  set_time(fresh_clock_);
}

void Engine::set_time(const GameClock& clock) { clocks_.fill(fresh_clock_ = clock); }

void Engine::play(go::Move move) {
  // `undo` leaves a step that only says whose turn it is. Those must not pile up.
  std::vector<go::Record::Step>& steps = record_.steps;
  if (steps.empty() || steps.back().move || !steps.back().setup.empty()) {
    require(steps.size() < go::Record::kMaxSteps, "the game has {} moves, which is the most",
            go::Record::kMaxSteps);
    steps.emplace_back();
  }
  steps.back().move = move;
  position_.play(move);
  thinker_->follow(move);
}

std::string Engine::place_handicap(const std::vector<go::Move>& stones) {
  require(position_.board().hash() == 0, "board not empty");
  set_record({.size = record_.size,
              .komi = record_.komi,
              .handicap = static_cast<int>(stones.size()),
              .steps = {{stones, go::kWhite}}});
  return names_of(stones);
}

// The fixed stones, and then the bare network's. GTP lets an engine place fewer than asked.
std::string Engine::choose_handicap(int count) {
  require(position_.board().hash() == 0, "board not empty");
  require(count >= 2 && count < position_.index_of(go::kPass), "invalid number of stones");
  const int fixed = std::min(count, go::most_fixed_handicap(record_.size));
  go::Position position(record_.size, record_.komi);
  if (fixed > 0) position.set_up(go::handicap_stones(record_.size, fixed));
  for (int placed = fixed; placed < count; ++placed) {
    position.resume(go::kBlack);
    thinker_->forget();
    thinker_->begin(position, 0);
    thinker_->think([] { return true; });
    const go::Point point = thinker_->best_stone();
    if (point == go::kPass) break;
    position.play({go::kBlack, point});
  }
  return place_handicap(position.board().all_stones());
}

// One chain a line.
std::string Engine::status_list(const std::string& status) const {
  const std::map<std::string, go::Life> statuses = {
      {"alive", go::Life::kAlive}, {"dead", go::Life::kDead}, {"seki", go::Life::kSeki}};
  require(statuses.contains(status), "syntax error: the status is alive, dead or seki");
  std::array<go::Life, go::kPoints> lives = go::judge_life(position_);
  std::vector<std::string> lines;
  for (go::Point point = 0; point < go::kPoints; ++point) {
    if (lives[point] != statuses.at(status)) continue;
    std::vector<go::Move> chain;
    position_.board().for_each_stone(point, [&](go::Point stone) {
      chain.push_back({.point = stone});
      lives[stone] = go::Life::kNoStone;
    });
    lines.push_back(names_of(chain));
  }
  return joined(lines, '\n');
}

void Engine::begin_search(go::Color color, int simulations) {
  go::Position position = position_;
  position.resume(color);
  thinker_->begin(position, simulations);
}

std::string Engine::generate(go::Color color, double interval) {
  const Clock::time_point start = Clock::now();
  // Each side fills at most half of what is empty, and a game runs on when stones are captured.
  const auto empty = position_.index_of(go::kPass) - std::ssize(position_.board().all_stones());
  const std::optional<double> budget = clocks_[color].budget(static_cast<int>(empty) / 3 + 15);
  const int usual = budget ? Search::kMaxSimulations : EngineOptions::kUsualSimulations;
  begin_search(color, options_.simulations > 0 ? options_.simulations : usual);
  const double end = budget.value_or(INFINITY);
  for (bool running = true; running;) {
    const double pause = interval > 0 ? std::min(seconds_since(start) + interval, end) : end;
    running = thinker_->think([&] { return seconds_since(start) >= pause; }) && pause < end;
    if (interval > 0) connection_.send_line(thinker_->analysis());
  }
  if (thinker_->winrate() < options_.resign_below) return "resign";
  const go::Point point = thinker_->best_move();
  play({color, point});
  clocks_[color].spend(seconds_since(start));
  return go::point_name(point);
}

// Until the next request. A search that has filled its tree goes on reporting what it found.
void Engine::analyze(go::Color color, double interval) {
  begin_search(color, Search::kMaxSimulations);
  do {
    const Clock::time_point start = Clock::now();
    const auto stop = [&] { return seconds_since(start) >= interval || connection_.has_input(); };
    thinker_->think(stop);
    while (!stop()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    connection_.send_line(thinker_->analysis());
  } while (!connection_.has_input());
}

}  // namespace elf::cli::gtp
