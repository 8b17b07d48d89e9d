#include "selfplay/sgf_writer.h"

#include "elf_core/error.h"
#include "elf_core/file.h"
#include "games/go/go.h"
#include "games/go/sgf.h"

namespace elf {

SgfWriter::SgfWriter(GameType type, std::filesystem::path folder)
    : type_(std::move(type)), folder_(std::move(folder)) {
  go::require_go(type_, "SGF");
  std::filesystem::create_directories(folder_);
  require(std::filesystem::is_empty(folder_), "{} already holds files; choose another folder",
          folder_.string());
}

void SgfWriter::add(const Episode& episode, const std::string& black,
                    const std::string& white) const {
  const auto game = type_.create_turn_game(episode.seed);
  const go::Position& position = go::as_go(*game).position();
  go::Record record = go::record_from(position);
  record.black = black;
  record.white = white;
  for (const int move : episode.moves) {
    record.steps.push_back({.move = go::Move{position.mover(), position.point_of(move)}});
    game->play(move);
  }
  const char* resignation = episode.outcome > 0 ? "B+R" : "W+R";
  record.result = game->over() ? go::score_text(position.score()) : resignation;
  OutputFile(folder_ / fmt::format("{:06}.sgf", episode.number)).write(go::sgf_text(record));
}

}  // namespace elf
