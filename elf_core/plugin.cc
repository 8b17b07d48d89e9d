#include "elf_core/plugin.h"

#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <set>

#include "elf_core/error.h"
#include "elf_core/registry.h"

namespace elf {
namespace {

namespace fs = std::filesystem;

// Where registrations go while this thread loads a plug-in.
thread_local std::vector<GameEntry>* arrivals = nullptr;

std::ifstream open_library(const fs::path& path) {
  require(fs::exists(path), "there is no such file");
  require(fs::is_regular_file(path), "it is not a file");
  std::ifstream file(path, std::ios::binary);
  require(file.is_open(), "it cannot be read");
  ElfW(Ehdr) header{};
  file.read(reinterpret_cast<char*>(&header), sizeof(header));
  require(std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0, "it is not a shared library");
  // The table of sections comes last. Loading a file that lacks its end is a bus error.
  const std::uintmax_t end = header.e_shoff + std::uintmax_t{header.e_shnum} * header.e_shentsize;
  require(file.good() && end <= fs::file_size(path), "it is cut short; build or copy it again");
  return file;
}

// The versions that the file's interface marks name.
std::set<std::string> interface_versions(std::ifstream file) {
  const std::string_view prefix = kInterfaceMark.substr(0, kInterfaceMark.rfind(' ') + 1);
  constexpr std::size_t kChunk = 1 << 20;
  constexpr std::size_t kOverlap = 64;
  std::set<std::string> versions;
  std::string window;
  for (std::string chunk(kChunk, '\0'); file.read(chunk.data(), kChunk).gcount() > 0;) {
    window.erase(0, window.size() - std::min(window.size(), kOverlap));
    window.append(chunk, 0, file.gcount());
    for (auto at = window.find(prefix); at != std::string::npos; at = window.find(prefix, at + 1)) {
      const std::size_t start = at + prefix.size();
      const std::size_t end = window.find_first_not_of("0123456789", start);
      if (end != std::string::npos && end > start)
        versions.insert(window.substr(start, end - start));
    }
  }
  return versions;
}

std::vector<std::string> load(const fs::path& path) {
  const std::set<std::string> versions = interface_versions(open_library(path));
  require(!versions.empty(), "it is a library, but no plug-in: it has no elf::Registration");
  const std::string_view own = kInterfaceMark.substr(kInterfaceMark.rfind(' ') + 1);
  for (const std::string& version : versions) {
    require(version == own,
            "it was built for version {} of the plug-in interface, and this elf has version {}; "
            "build it again",
            version, own);
  }

  struct Library {
    std::vector<GameEntry> games;
    bool registered = false;
  };
  static std::mutex mutex;
  static std::map<void*, Library> libraries;  // Never unloaded, since games may be running.
  const std::scoped_lock lock(mutex);
  std::vector<GameEntry> games;
  arrivals = &games;
  void* const handle = dlopen(fs::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  arrivals = nullptr;
  if (handle == nullptr) fail("{}", dlerror());

  Library& library = libraries.try_emplace(handle, std::move(games)).first->second;
  require(!library.games.empty(), "it registers no game");
  if (!library.registered) register_games(library.games);
  library.registered = true;
  std::vector<std::string> names(library.games.size());
  std::ranges::transform(library.games, names.begin(), &GameEntry::name);
  return names;
}

}  // namespace

void announce_game(GameEntry entry, std::string_view /*interface_mark*/) {
  if (arrivals != nullptr) {
    arrivals->push_back(std::move(entry));
  } else {
    register_games({std::move(entry)});
  }
}

std::vector<std::string> load_plugin(const fs::path& path) {
  try {
    return load(path);
  } catch (const std::runtime_error& error) {
    fail("cannot load plug-in {}: {}", path.string(), error.what());
  }
}

fs::path library_folder() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&library_folder), &info);
  return fs::canonical(fs::path(info.dli_fname).parent_path());
}

}  // namespace elf
