# Each *_fuzzer.cpp is a libFuzzer program. With Clang:
#
#   cmake -B build/fuzz -DCMAKE_CXX_COMPILER=clang++ -DTOKENLOOM_FUZZ=ON -DTOKENLOOM_SANITIZE=address,undefined
#   cmake --build build/fuzz
#   python fuzz/tokenizer_seeds.py build/fuzz/corpus
#   build/fuzz/fuzz/tokenizer_json_fuzzer build/fuzz/corpus/tokenizer_json -max_total_time=600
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
