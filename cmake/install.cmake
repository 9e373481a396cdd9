# The engine as a CMake package: find_package(tokenloom), then link tokenloom::tokenloom.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tokenloom)
# The second folder is for the earlier names of five headers, such as "loader/loader.hpp".
install(TARGETS tokenloom EXPORT tokenloomTargets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${CMAKE_INSTALL_INCLUDEDIR}/tokenloom)
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT tokenloomTargets NAMESPACE tokenloom:: DESTINATION ${package_folder})
write_basic_package_version_file(tokenloomConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/tokenloomConfig.cmake ${PROJECT_BINARY_DIR}/tokenloomConfigVersion.cmake
        DESTINATION ${package_folder})
