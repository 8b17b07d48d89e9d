#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

namespace elf {

// Shares immutable tables between threads. It forgets them all when their `bytes()` pass its
// budget, and those that are in use live on.
template <class Key, class Table>
class BoundedCache {
 public:
  explicit BoundedCache(std::size_t budget = 64 << 20) : budget_(budget) {}

  template <class Make>
  std::shared_ptr<const Table> get(const Key& key, const Make& make) {
    std::unique_lock lock(mutex_);
    if (const auto found = tables_.find(key); found != tables_.end()) return found->second;
    lock.unlock();
    auto table = std::make_shared<const Table>(make());
    const std::size_t bytes = table->bytes() + kOverhead;
    if (bytes > budget_) return table;
    lock.lock();
    bytes_ += bytes;
    if (bytes_ > budget_) {
      tables_.clear();
      bytes_ = bytes;
    }
    return tables_.try_emplace(key, table).first->second;
  }

 private:
  static constexpr std::size_t kOverhead = 256;

  std::size_t budget_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<const Table>> tables_;
  std::size_t bytes_ = 0;
};

}  // namespace elf
