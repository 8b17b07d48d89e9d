#include "selfplay/lines.h"

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {

bool read_line(std::streambuf& input, std::string& line, std::size_t most_kibibytes) {
  constexpr int kEnd = std::streambuf::traits_type::eof();
  line.clear();
  int byte = input.sbumpc();
  for (; byte != kEnd && byte != '\n' && byte != '\r'; byte = input.sbumpc()) {
    if (line.size() == most_kibibytes << 10) {
      const bool large = most_kibibytes >= 1024;
      fail("the line is longer than {} {}, and reading stops there",
           large ? most_kibibytes >> 10 : most_kibibytes, large ? "MiB" : "KiB");
    }
    line += static_cast<char>(byte);
  }
  if (byte == '\r' && input.sgetc() == '\n') input.sbumpc();
  require(!line.starts_with("\xFF\xFE") && !line.starts_with("\xFE\xFF"),
          "the text is in UTF-16; save it as UTF-8");
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  line = trim(line);
  return byte != kEnd;
}

}  // namespace elf
