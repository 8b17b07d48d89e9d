#include "selfplay/sgf_stream.h"

#include <algorithm>
#include <limits>

#include "elf_core/error.h"
#include "elf_core/text.h"
#include "games/go/go.h"
#include "games/go/sgf.h"

namespace elf {

SgfStream::SgfStream(const GameType& type, const std::filesystem::path& folder, std::uint64_t seed)
    : folder_(folder), seed_(seed) {
  go::require_go(type, "Learning from SGF");
  game_ = type.create_turn_game();
  require(std::filesystem::is_directory(folder), "{} is not a folder", folder.string());
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_directory() && go::has_sgf_suffix(entry.path().string())) {
      paths_.push_back(entry.path().string());
    }
  }
  require(!paths_.empty(), "{} holds no .sgf file", folder.string());
}

void SgfStream::read_file() {
  if (const std::int64_t pass = files_read_ / files(); pass != shuffled_pass_) {
    shuffled_pass_ = pass;
    std::ranges::sort(paths_);
    std::ranges::shuffle(paths_, Rng(seed_, pass));
  }
  const std::string& path = paths_[files_read_++ % files()];
  waiting_ = go::read_sgf(path);
  const int found = waiting_[0].size;
  const int size = go::as_go(*game_).position().size();
  std::erase_if(waiting_, [size](const go::Record& record) { return record.size != size; });
  require(!waiting_.empty(), "{}: its board has size {}, not {}", path, found, size);
}

std::string SgfStream::feed(ReplayBuffer& replay) {
  if (waiting_.empty()) {
    require(barren_files_++ < 2 * files(), "no game in {} can be learnt from", folder_.string());
    try {
      read_file();
    } catch (const Error& error) {
      return files_read_ <= files() ? printable(error.what()) : "";
    }
  }
  const go::Record record = std::move(waiting_.back());
  waiting_.pop_back();
  const std::optional<float> score = record.score();
  const float value =
      score ? go::utility_of(*score, record.size) : std::numeric_limits<float>::quiet_NaN();
  go::Position position(record.size, record.komi);
  for (const go::Record::Step& step : record.steps) {
    go::Record::Step{step.setup}.apply(position);
    if (!step.move) continue;
    position.resume(step.move->color);
    // A record may repeat a position, which our rules forbid.
    if (position.is_legal(*step.move)) {
      go::as_go(*game_).set_position(position);
      replay.add_example(*game_, position.index_of(step.move->point), value);
      barren_files_ = 0;
    }
    position.play(*step.move);
  }
  replay.count_game(std::clamp(2 * score.value_or(0), -1.0F, 1.0F));
  return {};
}

}  // namespace elf
