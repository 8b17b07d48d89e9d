#include "collectors/counters.h"

#include <algorithm>

#include "elf_core/text.h"

namespace elf {

std::string Counters::describe_waits() const {
  std::string text =
      fmt::format("{} of {} workers are running games or models",
                  std::ranges::count(workers, true, &WorkerCounters::awake), workers.size());
  for (const ChannelCounters& channel : channels) {
    std::vector<std::string> waits;
    if (channel.held > 0) waits.push_back(fmt::format("the reply to {} batch(es)", channel.held));
    if (channel.ready > 0) {
      waits.push_back(fmt::format("a consumer to take {} batch(es)", channel.ready));
    }
    if (channel.starved) waits.emplace_back("a free batch");
    if (channel.filling > 0 || waits.empty()) {
      waits.push_back(fmt::format("rows from the games (it has {} of {})", channel.filling,
                                  channel.batch_size));
    }
    text += fmt::format("; channel '{}' waits for {}", channel.name, comma_list(waits));
  }
  return text;
}

}  // namespace elf
