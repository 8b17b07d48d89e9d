find_package(benchmark REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(elf_benchmarks ${sources})
target_link_libraries(elf_benchmarks PRIVATE elf benchmark::benchmark_main)

add_executable(elf_workloads overview/workloads.cc)
target_link_libraries(elf_workloads PRIVATE elf)
