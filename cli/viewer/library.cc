#include "cli/viewer/library.h"

#include <iconv.h>

#include "collectors/event_loop.h"
#include "elf_core/error.h"
#include "elf_core/text.h"
#include "games/go/sgf.h"
#include "games/go/sgf_syntax.h"
#include "selfplay/lines.h"
#include "selfplay/record_reader.h"

namespace elf::cli::viewer {
namespace {

namespace fs = std::filesystem;

// Text that is not in the character set that its file names stays as it is.
void convert_to_utf8(go::Record& record) {
  if (record.charset.empty()) return;
  iconv_t converter = iconv_open("UTF-8", record.charset.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return;
  const auto convert = [converter](std::string& text) {
    std::string converted(4 * text.size(), 0);
    char* from = text.data();
    char* to = converted.data();
    std::size_t unread = text.size();
    std::size_t room = converted.size();
    iconv(converter, &from, &unread, &to, &room);
    if (unread == 0) text = converted.substr(0, converted.size() - room);
  };
  for (std::string* text : {&record.black, &record.white, &record.result, &record.comment}) {
    convert(*text);
  }
  for (go::Record::Step& step : record.steps) convert(step.comment);
  iconv_close(converter);
}

}  // namespace

Library::Library(const fs::path& path) : folder_(path) {
  require(fs::exists(path), "{} does not exist", path.string());
  if (!fs::is_directory(path)) {
    require(fs::is_regular_file(path), "{} is neither a file nor a folder", path.string());
    folder_ = path.parent_path();
    files_.push_back(path.string());
  } else {
    for (const auto& entry :
         fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied)) {
      const std::string& name = entry.path().native();
      const bool fits = go::has_sgf_suffix(name) || lower_case(name).ends_with(".jsonl");
      if (fits && entry.is_regular_file()) files_.push_back(name);
    }
    std::ranges::sort(files_);
  }
  while (entries_.empty() && !complete()) find_more();
}

void Library::open(std::size_t file) {
  if (open_file_ == file) return;
  open_file_.reset();
  if (go::has_sgf_suffix(files_[file])) {
    sgf_ = go::read_sgf_text(files_[file]);
  } else {
    lines_ = std::ifstream(files_[file], std::ios::binary);
    require(lines_.is_open(), "{}: it cannot be read", files_[file]);
  }
  open_file_ = file;
}

void Library::find_more() {
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(20);
  for (bool due = false; !complete() && !due; due = Clock::now() > deadline) {
    try {
      open(scanned_file_);
      if (go::has_sgf_suffix(files_[scanned_file_]) ? find_sgf_game() : find_line()) continue;
    } catch (const Error&) {
      // Reading it will name the cause.
      entries_.push_back({scanned_file_, scanned_offset_, scanned_line_});
    }
    ++scanned_file_;
    scanned_offset_ = 0;
    scanned_line_ = 1;
  }
}

bool Library::read_line_at(std::size_t offset) {
  lines_.rdbuf()->pubseekpos(static_cast<std::streamoff>(offset));
  return read_line(*lines_.rdbuf(), line_, kMaxRecordKibibytes);
}

bool Library::find_line() {
  const bool whole = read_line_at(scanned_offset_);
  if (!line_.empty()) entries_.push_back({scanned_file_, scanned_offset_, scanned_line_});
  scanned_offset_ = lines_.rdbuf()->pubseekoff(0, std::ios::cur);
  ++scanned_line_;
  return whole;
}

bool Library::find_sgf_game() {
  go::SgfScanner scanner(sgf_, scanned_offset_);
  const bool found = scanner.next_game();
  if (found || scanned_offset_ == 0) entries_.push_back({scanned_file_, scanned_offset_});
  scanner.skip_game();
  scanned_offset_ = scanner.offset();
  return found;
}

AnyRecord Library::read(int game) {
  require_range("the game's number", game, 0, size() - 1);
  const auto [file, offset, line] = entries_[game];
  open(file);
  const bool is_sgf = go::has_sgf_suffix(files_[file]);
  try {
    if (is_sgf) {
      go::Record record = go::parse_sgf_game(sgf_, offset);
      convert_to_utf8(record);
      return record;
    }
    read_line_at(offset);
    return parse_record(line_);
  } catch (const Error& error) {
    fail("{}:{}{}", files_[file], is_sgf ? "" : fmt::format("{}: ", line), error.what());
  }
}

std::string Library::file_name(int game) const {
  return fs::path(files_[entries_[game].file]).lexically_proximate(folder_).string();
}

}  // namespace elf::cli::viewer
