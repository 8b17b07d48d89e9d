#include "models/torch/allocation_limit.h"

#include <c10/core/CPUAllocator.h>

#include <limits>
#include <utility>

namespace elf {
namespace {

thread_local std::size_t limit = std::numeric_limits<std::size_t>::max();

// Stands before the allocator that LibTorch had, for the rest of the process.
class LimitedAllocator final : public c10::Allocator {
 public:
  LimitedAllocator() { c10::SetCPUAllocator(this); }

  c10::DataPtr allocate(std::size_t bytes) override {
    TORCH_CHECK(bytes <= limit, "it asks for ", bytes, " bytes, and the limit is ", limit);
    return inner_->allocate(bytes);
  }
  c10::DeleterFnPtr raw_deleter() const override { return inner_->raw_deleter(); }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    inner_->copy_data(to, from, bytes);
  }

 private:
  c10::Allocator* inner_ = c10::GetCPUAllocator();
};

}  // namespace

AllocationLimit::AllocationLimit(std::size_t bytes) : previous_(std::exchange(limit, bytes)) {
  // Never destroyed, since tensors refer to it until the process ends.
  [[maybe_unused]] static const auto* const allocator = new LimitedAllocator;
}

AllocationLimit::~AllocationLimit() { limit = previous_; }

}  // namespace elf
