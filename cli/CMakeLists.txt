file(GLOB sources CONFIGURE_DEPENDS *.cc gtp/*.cc)
add_executable(elf_cli ${sources})
target_link_libraries(elf_cli PRIVATE elf CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(elf_cli PROPERTIES OUTPUT_NAME elf)

install(DIRECTORY template DESTINATION elf)

if(SKBUILD)
  # The program goes beside the interpreter, and the libraries into the package.
  elf_ask_python(packages_from_scripts
    "import os, sysconfig as s; print(os.path.relpath(s.get_path('platlib'), s.get_path('scripts')))")
  set_target_properties(elf_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${packages_from_scripts}/elf")
  install(TARGETS elf_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
