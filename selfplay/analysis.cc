#include "selfplay/analysis.h"

#include "elf_core/error.h"

namespace elf {
namespace {

struct Order {
  std::span<const std::unique_ptr<TurnGame>> positions;
  int simulations;
  std::uint64_t seed;
  std::span<SearchResult> results;
};

class PositionJob final : public Job {
 public:
  PositionJob(const GameType& type, const SearchOptions& options, const Order& order)
      : order_(order), search_(type, options) {}

  void start(std::int64_t number) override {
    search_.reset(*order_.positions[number], order_.seed);
    result_ = &order_.results[number];
    searched_ = false;
  }

  std::optional<Turn> next_turn() override {
    const TurnGame& position = search_.position();
    if (position.over()) {
      result_->value = position.outcome_for(position.mover());
      result_->proven = true;
    } else if (searched_) {
      *result_ = search_.result();
    } else {
      searched_ = true;
      search_.begin(order_.simulations);
      return Turn{&search_, 0};
    }
    return std::nullopt;
  }

 private:
  Order order_;
  Search search_;
  SearchResult* result_ = nullptr;
  bool searched_ = false;
};

}  // namespace

std::vector<SearchResult> analyze(const GameType& type, const Agent& agent,
                                  std::span<const std::unique_ptr<TurnGame>> positions,
                                  int simulations, std::uint64_t seed, const RunOptions& run) {
  require(agent.searches(), "analysis needs a model, and '{}' is none", agent.script);
  std::vector<SearchResult> results(positions.size());
  const Order order{positions, simulations, seed, results};
  SearchRun(
      type, {agent}, std::ssize(positions), simulations,
      [&] { return std::make_unique<PositionJob>(type, agent.search, order); }, run)
      .wait();
  return results;
}

}  // namespace elf
