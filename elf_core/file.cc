#include "elf_core/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "elf_core/error.h"

namespace elf {

namespace fs = std::filesystem;

OutputFile::OutputFile(fs::path path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail_with_errno();
  struct stat facts{};
  if (fstat(descriptor_, &facts) == 0 && !S_ISREG(facts.st_mode)) return;  // A pipe or a device.
  const bool taken = flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (taken || lseek(descriptor_, 0, SEEK_END) != 0) {
    close(descriptor_);
    fail("{} {}; choose another path or remove it", path_.string(),
         taken ? "is being written by another run" : "already holds data");
  }
}

OutputFile::~OutputFile() { close(descriptor_); }

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (written < 0) fail_with_errno();
    bytes.remove_prefix(written);
  }
}

void OutputFile::sync() {
  if (fsync(descriptor_) != 0) fail_with_errno();
}

void OutputFile::fail_with_errno() const {
  fail("cannot write {}: {}", path_.string(), std::generic_category().message(errno));
}

void replace_file(const fs::path& path, std::string_view bytes) {
  replace_file(path, std::span(&bytes, 1));
}

void replace_file(const fs::path& path, std::span<const std::string_view> pieces) {
  const fs::path partial = fmt::format("{}.{:08x}.partial", path.string(), std::random_device{}());
  try {
    OutputFile file(partial);
    for (const std::string_view piece : pieces) file.write(piece);
    file.sync();
    fs::rename(partial, path);
  } catch (...) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw;
  }
  // The new name is durable once its folder is.
  const int folder = open(fs::absolute(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace elf
