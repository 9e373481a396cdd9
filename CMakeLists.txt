cmake_minimum_required(VERSION 3.20...4.0)
project(tokenloom VERSION 0.1.0 LANGUAGES CXX)

option(TOKENLOOM_PYTHON "Build the Python extension" OFF)
option(TOKENLOOM_IN_PLACE "Put the extension and its stub in src/tokenloom, for development" OFF)
option(TOKENLOOM_TESTS "Build the C++ tests (needs GoogleTest)" OFF)
option(TOKENLOOM_FUZZ "Build the libFuzzer programs (needs Clang)" OFF)
option(TOKENLOOM_WERROR "Treat warnings as errors" OFF)
set(TOKENLOOM_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contracting a * b + c would make scores, and so ids and rows, depend on the CPU.
set(tokenloom_flags -Wall -Wextra -ffp-contract=off $<$<BOOL:${TOKENLOOM_WERROR}>:-Werror>)
if(TOKENLOOM_SANITIZE)
  add_compile_options(-fsanitize=${TOKENLOOM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TOKENLOOM_SANITIZE})
endif()

# Each folder is compiled as one file, which shares the work on its headers.
function(group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes an included .cpp file for a header, where a private type would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  # Each template's encoder has its own `enum Field`.
  list(FILTER sources EXCLUDE REGEX "/documents/[a-z_]*_encoders?\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# The private headers, for this project's own targets.
include_directories(cpp)

find_package(Threads REQUIRED)
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER engine_sources EXCLUDE REGEX "/cpp/bindings/[^/]*$")
add_library(tokenloom STATIC ${engine_sources})
group_by_folder(tokenloom)
add_library(tokenloom::tokenloom ALIAS tokenloom)
target_compile_features(tokenloom PUBLIC cxx_std_20)
target_compile_options(tokenloom PRIVATE ${tokenloom_flags})
target_include_directories(tokenloom PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/tokenloom>)
target_link_libraries(tokenloom PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
if(APPLE)  # Linux has iconv in its C library.
  target_link_libraries(tokenloom PUBLIC iconv)
endif()
# Parsing these again for each file would be up to half of the build's time.
target_precompile_headers(tokenloom PRIVATE <algorithm> <functional> <future> <map> <memory> <optional> <span>
                          <string> <unordered_map> <variant> <vector>)

if(TOKENLOOM_PYTHON)
  add_subdirectory(cpp/bindings)
else()
  include(cmake/install.cmake)
endif()
if(TOKENLOOM_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
if(TOKENLOOM_FUZZ)
  add_subdirectory(fuzz)
endif()
