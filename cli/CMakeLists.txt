# The viewer's page goes into the program, as a string for each file.
file(GLOB page_paths CONFIGURE_DEPENDS viewer/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_paths})
foreach(path IN LISTS page_paths)
  cmake_path(GET path FILENAME name)
  file(READ ${path} content)
  string(APPEND page_files "{\"/${name}\", R\"page(${content})page\"},\n")
endforeach()
configure_file(viewer/page_files.cc.in page_files.cc @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cc gtp/*.cc viewer/*.cc)
add_executable(elf_cli ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page_files.cc)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/page_files.cc viewer/server.cc PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)
# Beast takes far longer to optimise than it will ever run for one person.
set_source_files_properties(viewer/server.cc PROPERTIES COMPILE_OPTIONS -Og)
target_link_libraries(elf_cli PRIVATE elf Boost::headers CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(elf_cli PROPERTIES OUTPUT_NAME elf)

install(DIRECTORY template DESTINATION elf)

if(SKBUILD)
  # The program goes beside the interpreter, and the libraries into the package.
  elf_ask_python(packages_from_scripts
    "import os, sysconfig as s; print(os.path.relpath(s.get_path('platlib'), s.get_path('scripts')))")
  set_target_properties(elf_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${packages_from_scripts}/elf")
  install(TARGETS elf_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
