#include <atomic>
#include <thread>

#include "elf_core/cpus.h"
#include "elf_core/file.h"
#include "elf_core/thread_pool.h"
#include "tests/support.h"

namespace elf {
namespace {

TEST(Cpus, TakesTheTightestQuotaOfCgroupsVersion2) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "0::/pod/job\n");
  root.write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cpu_quota(root / ""), std::nullopt);
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroup_cpu_quota(root / ""), 3);
}

TEST(Cpus, ReadsCgroupsVersion1) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "5:memory:/a\n4:cpu,cpuacct:/seen/only/by/the/host\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_cpu_quota(root / ""), std::nullopt);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cgroup_cpu_quota(root / ""), 1);
}

TEST(Cpus, FollowsAffinity) {
  const std::jthread pinned([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(resolve_threads(0), 1);
    EXPECT_EQ(resolve_threads(5), 5);
  });
}

TEST(ThreadPool, RunsEachTaskOnceForSeveralCallers) {
  ThreadPool pool(3);
  const auto call = [&] {
    for (int count = 0; count < 100; ++count) {
      std::vector<int> runs(count);
      pool.for_each(count, [&](std::int64_t index) { ++runs[index]; });
      EXPECT_EQ(runs, std::vector<int>(count, 1));
    }
  };
  const std::jthread other(call);
  call();
}

TEST(ThreadPool, RethrowsAndGoesOn) {
  ThreadPool pool(2);
  EXPECT_ERROR(pool.for_each(9, [](std::int64_t index) { require(index != 7, "seven"); }), "seven");
  std::atomic<std::int64_t> sum = 0;
  pool.for_each(5, [&](std::int64_t index) { sum += index; });
  EXPECT_EQ(sum, 10);
}

TEST(OutputFile, NeverCostsWhatWasThere) {
  const ScratchFolder folder;
  EXPECT_ERROR(OutputFile(folder.write("notes", "keep")), "already holds data");
  EXPECT_EQ(folder.read("notes"), "keep");
  EXPECT_ERROR(OutputFile(folder / "absent/file"), "No such file");

  OutputFile file(folder.write("empty", ""));
  EXPECT_ERROR(OutputFile(folder / "empty"), "another run");
  file.write("new");
  EXPECT_EQ(folder.read("empty"), "new");
}

TEST(ReplaceFile, LeavesNothingElseBehind) {
  const ScratchFolder folder;
  replace_file(folder.write("a/file", "old"), "new");
  EXPECT_EQ(folder.read("a/file"), "new");
  EXPECT_ANY_THROW(replace_file(folder / "a", "a folder is in the way"));
  EXPECT_EQ(std::distance(std::filesystem::recursive_directory_iterator(folder / ""), {}), 2);
}

}  // namespace
}  // namespace elf
