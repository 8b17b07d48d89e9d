#include "cli/gtp/thinker.h"

#include <algorithm>
#include <cmath>

#include "games/go/go.h"
#include "games/go/life.h"
#include "models/model_evaluator.h"

namespace elf::cli::gtp {
namespace {

Agent agent_for(const GameType& type, const std::shared_ptr<const Model>& model,
                const SearchOptions& search) {
  return model ? Agent::network(std::make_shared<ModelEvaluator>(type, model), search)
               : Agent::uniform(search);
}

// The margin's part of a utility is left out.
double winrate_of(float utility) {
  return std::clamp(0.5 + utility / (2.0 * go::kBareWin), 0.0, 1.0);
}

int hundredths_of_percent(double share) { return static_cast<int>(std::lround(1e4 * share)); }

}  // namespace

Thinker::Thinker(int size, const std::shared_ptr<const Model>& model, const ThinkerOptions& options)
    : type_(fmt::format("go:size={}", size)),
      seed_(options.seed),
      shared_(type_, agent_for(type_, model, options.search), options.run) {}

const go::Position& Thinker::position() const {
  return go::as_go(shared_.search().position()).position();
}

void Thinker::follow(go::Move move) {
  // A fresh root also puts off the game's own limit on moves, which GTP does not have.
  current_ = current_ && move.color == position().mover() && position().passes() < 2 &&
             ++moves_followed_ < type_.spec().max_steps / 2;
  if (current_) shared_.search().play(position().index_of(move.point));
}

void Thinker::begin(const go::Position& wanted, int simulations) {
  if (!current_ || position().mover() != wanted.mover() || position().passes() != wanted.passes()) {
    const auto game = type_.create_turn_game();
    go::as_go(*game).set_position(wanted);
    shared_.search().reset(*game, seed_);
    current_ = true;
    moves_followed_ = 0;
  }
  shared_.search().begin(simulations);
}

bool Thinker::think(const std::function<bool()>& stop) {
  current_ = false;  // An error leaves the tree with leaves that wait for ever.
  shared_.run(stop);
  current_ = true;
  return shared_.search().running();
}

std::vector<const Node*> Thinker::ranked_children(const Node& node) const {
  std::vector<const Node*> ranked;
  for (const Node& child : shared_.search().tree().children(node)) ranked.push_back(&child);
  std::ranges::stable_sort(ranked, std::greater{}, [&](const Node* child) {
    return std::tuple(child->visits, node.view(child->value), child->prior);
  });
  return ranked;
}

// Every stone counts as alive at the end, so the other's dead ones are captured before any pass.
go::Point Thinker::best_move() {
  const go::Position& now = position();
  const go::Point chosen = now.point_of(shared_.search().result().move);
  if (chosen != go::kPass) return chosen;
  const std::array<go::Life, go::kPoints> lives = go::judge_life(now);
  const auto is_prey = [&](go::Point stone) {
    return lives[stone] == go::Life::kDead && now.board().at(stone) != now.mover();
  };
  if (std::ranges::none_of(now.board().all_stones(), is_prey, &go::Move::point)) return go::kPass;
  const go::Point attack =
      best_stone([&](go::Point point) { return std::ranges::any_of(go::around(point), is_prey); });
  // An attack may have to wait until the attackers are connected.
  return attack != go::kPass ? attack : best_stone();
}

go::Point Thinker::best_stone(const std::function<bool(go::Point)>& wanted) const {
  const go::Position& now = position();
  for (const Node* child : ranked_children(shared_.search().tree().root())) {
    const go::Point point = now.point_of(child->move);
    if (point == go::kPass || !go::is_sensible(now.board(), {now.mover(), point})) continue;
    if (!wanted || wanted(point)) return point;
  }
  return go::kPass;
}

double Thinker::winrate() const {
  const Node& root = shared_.search().tree().root();
  return winrate_of(root.view(root.value));
}

std::string Thinker::analysis() const {
  const Node& root = shared_.search().tree().root();
  const auto name = [&](const Node* node) {
    return go::point_name(position().point_of(node->move));
  };
  std::string line;
  int order = 0;
  for (const Node* child : ranked_children(root)) {
    if (child->visits == 0 && order > 0) break;
    const double rate = child->visits > 0 ? winrate_of(root.view(child->value)) : winrate();
    // Hoeffding's bound at 95%.
    const double bound = std::max(rate - std::sqrt(1.5 / std::max(child->visits, 1)), 0.0);
    line += fmt::format("{}info move {} visits {} winrate {} prior {} lcb {} order {} pv {}",
                        order == 0 ? "" : " ", name(child), child->visits,
                        hundredths_of_percent(rate), hundredths_of_percent(child->prior),
                        hundredths_of_percent(bound), order, name(child));
    ++order;
    for (const Node* node = child; node->visits > 1 && node->children > 0;) {
      node = ranked_children(*node)[0];
      line += ' ';
      line += name(node);
    }
  }
  return line;
}

}  // namespace elf::cli::gtp
