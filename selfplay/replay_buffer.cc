#include "selfplay/replay_buffer.h"

#include <algorithm>
#include <cmath>

#include "elf_core/error.h"

namespace elf {
namespace {

// Keys, counted from "legal".
constexpr std::size_t kLegal = 0;
constexpr std::size_t kPolicy = 1;
constexpr std::size_t kValue = 2;
constexpr std::size_t kTargets = 3;

// Writes the observations and the mask, and returns the row from the mask on.
Row write_position(const GameSpec& spec, const TurnGame& position, Row row) {
  position.observe(position.mover(), row);
  const Row rest = row.from(spec.observations.size());
  position.write_mask(position.mover(), rest.get<std::uint8_t>(kLegal));
  return rest;
}

float view_of(int player, float value) { return player == 0 ? value : -value; }

// For each decision, from the view of the player who made it.
std::vector<float> value_targets(const Episode& episode, float utility, float search_share) {
  std::vector<float> targets(episode.decisions.size());
  float next = utility;  // For player 0.
  for (std::size_t index = targets.size(); index-- > 0;) {
    const auto& [search, player, full] = episode.decisions[index];
    targets[index] =
        std::lerp(view_of(player, next), search.value, search.proven ? 1 : search_share);
    next = view_of(player, targets[index]);
  }
  return targets;
}

}  // namespace

std::vector<TensorSpec> position_specs(const GameSpec& spec) {
  std::vector<TensorSpec> specs = spec.observations;
  specs.push_back({"legal", DType::kBool, {spec.mask_size()}});
  specs.push_back({"policy", DType::kFloat32, {spec.mask_size()}});
  specs.push_back({"value"});
  specs.insert(specs.end(), spec.targets.begin(), spec.targets.end());
  return specs;
}

Table positions_of(const GameType& type, const Episode& episode, float search_share) {
  const auto game = type.create_turn_game(episode.seed);
  const auto end = type.create_turn_game(episode.seed);
  for (const int move : episode.moves) end->play(move);
  const float utility = end->over() ? end->utility() : episode.outcome;
  const std::vector<float> values = value_targets(episode, utility, search_share);
  for (const int move : std::span(episode.moves).first(episode.opening_length())) game->play(move);

  const Table fresh(position_specs(type.spec()), std::ssize(episode.decisions));
  std::int64_t count = 0;
  std::vector<Candidate> candidates;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const auto& [search, player, full] = episode.decisions[index];
    // A search never shows the network a position with a win in one. A few are kept all the same,
    // so that the network can finish a game without search.
    game->survey(candidates);
    const bool trivial = std::ranges::any_of(candidates, [&](const Candidate& candidate) {
      return view_of(game->mover(), candidate.ending.value_or(0)) >= 1;
    });
    if (full && (!trivial || episode.number % 4 == 3)) {
      const Row row = write_position(type.spec(), *game, fresh.row(count++));
      const bool lost = search.proven && search.value <= -1;
      for (std::size_t child = 0; !lost && child < search.moves.size(); ++child) {
        row.get<float>(kPolicy)[search.moves[child]] = search.policy[child];
      }
      row.get<float>(kValue)[0] = values[index];
      end->write_targets(player, row.from(kTargets));
    }
    game->play(episode.moves[episode.opening_length() + index]);
  }

  Table kept(fresh.specs(), count);
  for (std::int64_t row = 0; row < count; ++row) kept.set_row(row, fresh.row(row));
  return kept;
}

ReplayBuffer::ReplayBuffer(GameType type, std::int64_t capacity)
    : type_(std::move(type)),
      specs_(position_specs(type_.spec())),
      capacity_(capacity),
      legal_key_(type_.spec().observations.size()),
      ring_(specs_, 1) {
  require_range("the replay buffer's capacity", capacity, 1, 1 << 30);
}

void ReplayBuffer::add(const Table& rows, const Totals& more) {
  const std::scoped_lock lock(mutex_);
  for (std::int64_t row = 0; row < rows.rows(); ++row) push(rows.row(row));
  totals_.positions += more.positions;
  totals_.games += more.games;
  totals_.first_player_return += more.first_player_return;
}

void ReplayBuffer::add_example(const TurnGame& position, int move, float value) {
  const Table fresh(specs_, 1);
  const Row row = write_position(type_.spec(), position, fresh.row(0));
  row.get<float>(kPolicy)[move] = 1;
  row.get<float>(kValue)[0] = view_of(position.mover(), value);
  const std::scoped_lock lock(mutex_);
  push(fresh.row(0));
  ++totals_.positions;
}

void ReplayBuffer::count_game(float outcome) {
  const std::scoped_lock lock(mutex_);
  totals_.first_player_return += outcome;
  ++totals_.games;
}

void ReplayBuffer::push(Row row) {
  if (written_ == ring_.rows() && written_ < capacity_) {
    Table larger(specs_, std::min(2 * written_, capacity_));
    for (std::int64_t old = 0; old < written_; ++old) larger.set_row(old, ring_.row(old));
    ring_ = std::move(larger);
  }
  ring_.set_row(written_++ % ring_.rows(), row);
}

Table ReplayBuffer::sample(std::int64_t rows, std::int64_t window, std::uint64_t seed,
                           std::int64_t skipped) const {
  const GameSpec& spec = type_.spec();
  Table batch(specs_, rows);
  Rng rng(seed);
  const std::scoped_lock lock(mutex_);
  window = std::min(window, size());
  require(window > 0, "the replay buffer has no position to draw");
  for (std::int64_t index = -skipped; index < rows; ++index) {
    const Row source = newest_row(rng.below(window));
    const int choice = rng.below(spec.symmetries.size() + 1);
    if (index < 0) continue;
    if (choice == 0) {
      batch.set_row(index, source);
      continue;
    }
    const Symmetry& symmetry = spec.symmetries[choice - 1];
    map_cells(symmetry, spec.board, spec.observations, source, batch.row(index));
    const Row from = source.from(legal_key_);
    const Row to = batch.row(index).from(legal_key_);
    map_moves(symmetry, from.get<const std::uint8_t>(kLegal), to.get<std::uint8_t>(kLegal));
    map_moves(symmetry, from.get<const float>(kPolicy), to.get<float>(kPolicy));
    to.get<float>(kValue)[0] = from.get<float>(kValue)[0];
    map_cells(symmetry, spec.board, spec.targets, from.from(kTargets), to.from(kTargets));
  }
  return batch;
}

ReplayBuffer::Totals ReplayBuffer::totals() const {
  const std::scoped_lock lock(mutex_);
  return totals_;
}

Table ReplayBuffer::newest(std::int64_t rows) const {
  const std::scoped_lock lock(mutex_);
  Table copy(specs_, std::min(rows, size()));
  for (std::int64_t row = 0; row < copy.rows(); ++row) {
    copy.set_row(row, newest_row(copy.rows() - 1 - row));
  }
  return copy;
}

}  // namespace elf
