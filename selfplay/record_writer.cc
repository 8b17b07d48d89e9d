#include "selfplay/record_writer.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace elf {
namespace {

using Json = nlohmann::ordered_json;

// Four decimals keep records short. Adding zero turns -0 into 0.
double rounded(float value) { return std::round(value * 1e4) / 1e4 + 0.0; }

}  // namespace

RecordWriter::RecordWriter(const GameType& type, const std::filesystem::path& path)
    : game_(type.name()), players_(type.spec().players), notation_(type), file_(path) {}

std::string RecordWriter::line_for(const Episode& episode) const {
  Json values = Json::array();
  Json policies = Json::array();
  for (const auto& [search, player, full] : episode.decisions) {
    values.push_back(rounded(search.value));
    Json& policy = policies.emplace_back();
    for (std::size_t index = 0; full && index < search.moves.size(); ++index) {
      const double share = rounded(search.policy[index]);
      if (share > 0) policy[notation_.name(search.moves[index])] = share;
    }
  }
  Json returns = Json::array({rounded(episode.outcome)});
  if (players_ == 2) returns.push_back(rounded(-episode.outcome));
  const Json record = {{"version", kVersion},
                       {"game", game_},
                       {"number", episode.number},
                       {"seed", episode.seed},
                       {"moves", notation_.names(episode.moves)},
                       {"returns", std::move(returns)},
                       {"opening", episode.opening_length()},
                       {"values", std::move(values)},
                       {"policies", std::move(policies)}};
  return record.dump() + '\n';
}

void RecordWriter::add(const Episode& episode) {
  std::string line = line_for(episode);
  const std::scoped_lock lock(mutex_);
  waiting_.emplace(episode.number, std::move(line));
  while (const auto next = waiting_.extract(next_number_)) {
    file_.write(next.mapped());
    ++next_number_;
  }
}

void RecordWriter::finish() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [number, line] : std::exchange(waiting_, {})) file_.write(line);
}

}  // namespace elf
