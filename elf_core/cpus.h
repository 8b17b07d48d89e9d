#pragma once

#include <filesystem>
#include <optional>

namespace elf {

inline constexpr int kMaxThreads = 1024;

// The CPUs that this process may use: its affinity, cut to its cgroup's quota.
int available_cpus();

// `threads`, or every available CPU for 0.
int resolve_threads(int threads);

// The tightest CPU quota, rounded up, on this process's cgroups and their ancestors, in either
// version of cgroups. `root` is the folder that holds `proc` and `sys`.
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root);

}  // namespace elf
