find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOSTRIP ${binding_sources})
set_target_properties(_core PROPERTIES UNITY_BUILD ON)
target_compile_options(_core PRIVATE ${tokenloom_flags})
target_precompile_headers(_core PRIVATE <nanobind/nanobind.h> <algorithm> <functional> <future> <map> <variant>)
target_link_libraries(_core PRIVATE tokenloom)

set(package_dir ${CMAKE_CURRENT_BINARY_DIR})
if(TOKENLOOM_IN_PLACE)
  set(package_dir ${PROJECT_SOURCE_DIR}/src/tokenloom)
  add_custom_command(TARGET _core POST_BUILD
    # Removing it first leaves a running process its old copy.
    COMMAND ${CMAKE_COMMAND} -E rm -f ${package_dir}/$<TARGET_FILE_NAME:_core>
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:_core> ${package_dir})
endif()
nanobind_add_stub(core_stub MODULE _core OUTPUT ${package_dir}/_core.pyi
                  PYTHON_PATH $<TARGET_FILE_DIR:_core> DEPENDS _core)

install(TARGETS _core LIBRARY DESTINATION tokenloom COMPONENT python)
install(FILES ${package_dir}/_core.pyi DESTINATION tokenloom COMPONENT python)
