#include "selfplay/gtp_player.h"

#include "elf_core/text.h"
#include "games/go/go.h"

namespace elf {
namespace {

constexpr std::size_t kLongestResponse = 1 << 20;

std::string play_command(go::Move move) {
  return fmt::format("play {} {}", "BW"[move.color], go::point_name(move.point));
}

}  // namespace

GtpPlayer::GtpPlayer(std::string command, Seconds patience)
    : command_(std::move(command)), patience_(patience) {}

void GtpPlayer::start(const TurnGame& game) {
  const go::Position& position = go::as_go(game).position();
  queue_ = {fmt::format("boardsize {}", position.size()), "clear_board",
            fmt::format("komi {}", position.komi())};
  for (const go::Move& stone : position.board().all_stones()) queue_.push_back(play_command(stone));
}

void GtpPlayer::tell(const TurnGame& game, int move) {
  const go::Position& position = go::as_go(game).position();
  queue_.push_back(play_command({position.mover(), position.point_of(move)}));
}

std::optional<int> GtpPlayer::choose(const TurnGame& game) {
  const go::Position& position = go::as_go(game).position();
  const std::string request = fmt::format("genmove {}", "BW"[position.mover()]);
  if (queue_.empty() || queue_.back() != request) queue_.push_back(request);
  const std::optional<std::string> name = answer();
  if (!name || !queue_.empty()) return {};
  if (lower_case(*name) == "resign") return kResigns;
  const std::optional<go::Point> point = go::parse_point(*name, position.size());
  if (!point || !position.is_legal({position.mover(), *point})) {
    fault(fmt::format("played '{:.40}', which is illegal", *name));
  }
  return position.index_of(*point);
}

std::optional<std::string> GtpPlayer::answer() {
  if (!process_) process_ = std::make_unique<ChildProcess>(command_);
  const std::string& asked = queue_.front();
  bool alive = true;
  if (!std::exchange(sent_, true)) {
    asked_at_ = Clock::now();
    alive = process_->write(asked + '\n');
  }
  if (!alive || !process_->read(received_, Seconds(0.05))) {
    fault(fmt::format("ended before it answered `{}`", asked));
  }
  const std::optional<std::string> response = take_response();
  if (!response) {
    if (received_.size() > kLongestResponse) fault(fmt::format("answers `{}` without end", asked));
    if (Clock::now() - asked_at_ > patience_) {
      fault(fmt::format("did not answer `{}` within {:g} s", asked, patience_.count()));
    }
    return {};
  }
  std::string text(trim(std::string_view(*response).substr(1)));
  if (response->starts_with('?')) fault(fmt::format("refused `{}`: {:.100}", asked, text));
  queue_.pop_front();
  sent_ = false;
  return text;
}

// A response runs from a line that starts with = or ? to an empty one. Other lines are chatter.
std::optional<std::string> GtpPlayer::take_response() {
  std::erase(received_, '\r');
  std::size_t start = 0;
  while (start < received_.size() && received_[start] != '=' && received_[start] != '?') {
    const std::size_t end = received_.find('\n', start);
    if (end == std::string::npos) break;
    start = end + 1;
  }
  received_.erase(0, start);
  const std::size_t end = received_.find("\n\n");
  if (end == std::string::npos) return {};
  std::string response = received_.substr(0, end);
  received_.erase(0, end + 2);
  return response;
}

void GtpPlayer::fault(const std::string& cause) {
  process_.reset();
  sent_ = false;
  received_.clear();
  throw EngineFault(printable(fmt::format("gtp:{} {}", command_, cause)));
}

}  // namespace elf
