#include "elf_core/blocking_game.h"

#include <utility>

#include "elf_core/error.h"

namespace elf {

Players::Players(const GameSpec& spec)
    : count_(spec.players),
      shown_(spec.observations, spec.players),
      masks_(spec.masked ? static_cast<std::size_t>(spec.players) * spec.mask_size() : 0) {}

void Players::refuse_player(int player) const {
  fail("the game has no player {}; its players are 0 to {}", player, count_ - 1);
}

std::span<std::uint8_t> Players::mask(int player) {
  require(!masks_.empty(), "a game that writes masks needs `.masked = true` in its spec");
  const std::size_t size = masks_.size() / count_;
  return std::span(masks_).subspan(checked(player) * size, size);
}

std::byte* Players::place(int player, std::size_t key, DType dtype, std::size_t bytes) {
  require(key < shown_.specs().size(), "the spec has no observation number {}", key);
  const TensorSpec& spec = shown_.specs()[key];
  const auto to = observation(player).get<std::byte>(key);
  const DType stored = spec.dtype == DType::kBool ? DType::kUint8 : spec.dtype;
  if (dtype != stored || bytes != to.size()) {
    fail("observation '{}' must be {} of {}, not {} of {}", spec.name, element_count(spec.shape),
         dtype_name(spec.dtype), bytes / dtype_size(dtype), dtype_name(dtype));
  }
  return to.data();
}

BlockingGame::~BlockingGame() {
  if (!players_.coroutine_) return;
  abandon_episode();
  closing_ = true;
  players_.coroutine_->resume();
}

// The coroutine's whole life. It waits between two episodes.
void BlockingGame::play_episodes() {
  while (!closing_) {
    try {
      status_ = play_(seed_, players_);
      require(status_ != Status::kRunning, "`play` must return kTerminated or kTruncated");
    } catch (const Players::Abandoned&) {
      status_ = Status::kTruncated;
    } catch (...) {
      status_ = Status::kTerminated;
      error_ = std::current_exception();
    }
    players_.coroutine_->suspend();
  }
}

void BlockingGame::abandon_episode() {
  if (status_ != Status::kRunning) return;
  players_.abandoned_ = true;
  players_.coroutine_->resume();
  players_.abandoned_ = false;
}

void BlockingGame::after_resume() {
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  require(status_ != Status::kRunning ||
              (acting() != 0 && std::uint64_t{acting()} >> players_.count_ == 0),
          "the game waits for the players {:#b}, and it has {}", acting(), players_.count_);
}

void BlockingGame::reset(std::uint64_t seed) {
  if (!players_.coroutine_) {
    const auto body = [this] { play_episodes(); };
    players_.coroutine_ = stack_bytes_ == kOwnThread ? Coroutine::on_thread(body)
                                                     : Coroutine::on_fiber(body, stack_bytes_);
  }
  abandon_episode();
  players_.shown_.zero_rows(spec_.players);
  std::ranges::fill(players_.masks_, 1);
  std::ranges::fill(players_.rewards_, 0);
  seed_ = seed;
  status_ = Status::kRunning;
  players_.coroutine_->resume();
  after_resume();
  require(status_ == Status::kRunning, "`play` returned before any player could act");
}

void BlockingGame::observe(int player, Row row) const { players_.shown_.get_row(player, row); }

void BlockingGame::write_mask(int player, std::span<std::uint8_t> mask) const {
  if (players_.masks_.empty()) return Game::write_mask(player, mask);
  std::copy_n(players_.masks_.data() + player * mask.size(), mask.size(), mask.begin());
}

}  // namespace elf
