#include "selfplay/record_writer.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "elf_core/error.h"
#include "elf_core/notation.h"

namespace elf {
namespace {

using OrderedJson = nlohmann::ordered_json;

// Four decimals keep records short. Adding zero turns -0 into 0.
double rounded(double value) { return std::round(value * 1e4) / 1e4 + 0.0; }

OrderedJson record_of(Transcript transcript) {
  std::ranges::transform(transcript.returns, transcript.returns.begin(), rounded);
  OrderedJson record = {{"version", RecordWriter::kVersion}, {"game", transcript.game},
                        {"number", transcript.number},       {"seed", transcript.seed},
                        {"moves", transcript.moves},         {"returns", transcript.returns}};
  if (!transcript.players.empty()) record["players"] = transcript.players;
  return record;
}

// A player's name may be any path.
std::string line_of(const OrderedJson& record) {
  return record.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace

RecordWriter::RecordWriter(const GameType& type, const std::filesystem::path& path)
    : game_(type.name()), players_(type.spec().players), file_(path) {
  if (type.searchable()) move_names_ = Notation(type).all_names();
}

void RecordWriter::add(const Transcript& transcript) {
  add_line(transcript.number, line_of(record_of(transcript)));
}

void RecordWriter::add(const Episode& episode, const std::vector<std::string>& players) {
  Transcript transcript{
      game_, episode.number, episode.seed, {}, {episode.outcome, -episode.outcome}, players};
  transcript.returns.resize(players_);
  for (const int move : episode.moves) transcript.moves.push_back(move_names_[move]);
  OrderedJson record = record_of(std::move(transcript));
  if (!episode.decisions.empty()) record["opening"] = episode.opening_length();
  for (const auto& [search, player, full] : episode.decisions) {
    record["values"].push_back(rounded(search.value));
    OrderedJson& policy = record["policies"].emplace_back();
    for (std::size_t index = 0; full && index < search.moves.size(); ++index) {
      const double share = rounded(search.policy[index]);
      if (share > 0) policy[move_names_[search.moves[index]]] = share;
    }
  }
  add_line(episode.number, line_of(record));
}

void RecordWriter::add_line(std::int64_t number, std::string line) {
  const std::scoped_lock lock(mutex_);
  waiting_.emplace(number, std::move(line += '\n'));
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
