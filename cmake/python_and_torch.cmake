# Finds Python, pybind11 and the LibTorch inside the installed `torch` package.
# `find_package(Torch)` would demand a CUDA toolkit for a CUDA wheel, so LibTorch is linked by path.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

function(elf_ask_python result code)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "${code}" OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} ${answer} PARENT_SCOPE)
endfunction()

elf_ask_python(ELF_TORCH_DIR
  "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])")
elf_ask_python(ELF_TORCH_VERSION "import importlib.metadata as m; print(m.version('torch'))")
elf_ask_python(pybind11_DIR "import pybind11; print(pybind11.get_cmake_dir())")
find_package(pybind11 REQUIRED CONFIG)

add_library(libtorch INTERFACE IMPORTED)
target_include_directories(libtorch INTERFACE ${ELF_TORCH_DIR}/include
                           ${ELF_TORCH_DIR}/include/torch/csrc/api/include)
target_link_libraries(libtorch INTERFACE ${ELF_TORCH_DIR}/lib/libtorch_cpu.so
                      ${ELF_TORCH_DIR}/lib/libc10.so)
# at::parallel_for is inline OpenMP code.
target_compile_options(libtorch INTERFACE -fopenmp)
target_link_options(libtorch INTERFACE -fopenmp)
