#include "models/compiler/view.h"

#include <algorithm>

namespace elf {

View View::pick(std::span<const View> parts, const IndexMap& indices) {
  std::vector<std::int64_t> starts = {0};
  for (const View& part : parts) starts.push_back(starts.back() + part.size);
  std::vector<Source> picked;
  picked.reserve(indices.size());
  for (const std::int64_t index : indices) {
    const auto part = std::ranges::upper_bound(starts, index) - starts.begin() - 1;
    picked.push_back(index < 0 ? Source{Source::kZero, 0} : parts[part].at(index - starts[part]));
  }
  const std::int32_t first = picked[0].store;
  const bool one =
      std::ranges::all_of(picked, [=](Source source) { return source.store == first; });
  return {std::ssize(indices), one ? first : Source::kZero,
          std::make_shared<const std::vector<Source>>(std::move(picked))};
}

}  // namespace elf
