# Each *_fuzzer.cpp is a libFuzzer program. DEVELOPERS.md has the commands.
target_compile_options(tokenloom PRIVATE -fsanitize=fuzzer-no-link)
target_link_options(tokenloom INTERFACE -fsanitize=fuzzer-no-link)

file(GLOB fuzzer_sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS fuzzer_sources)
  get_filename_component(fuzzer ${source} NAME_WE)
  add_executable(${fuzzer} ${source})
  target_compile_options(${fuzzer} PRIVATE ${tokenloom_flags} -fsanitize=fuzzer)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${fuzzer} PRIVATE tokenloom)
endforeach()
