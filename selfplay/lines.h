#pragma once

#include <streambuf>
#include <string>

namespace elf {

// Reads up to LF, CRLF or CR, and leaves out a byte-order mark and the white space at either end.
// Returns false if the input ends first. Throws if the line is longer than `most_kibibytes`.
bool read_line(std::streambuf& input, std::string& line, std::size_t most_kibibytes);

}  // namespace elf
