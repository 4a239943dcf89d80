# Installs the C++ client as the CMake package gemmd, with the target gemmd::client.
include(CMakePackageConfigHelpers)

# Our headers include one another by their paths in the checkout, so those paths get a folder of their own.
set(private_headers include/gemmd/internal)
target_include_directories(gemmd_client INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_LIST_DIR}/include> $<INSTALL_INTERFACE:include> $<INSTALL_INTERFACE:${private_headers}>)
target_compile_features(gemmd_client PUBLIC cxx_std_20)
set_target_properties(gemmd_client PROPERTIES EXPORT_NAME client)

install(TARGETS gemmd_client gemmd_generated gemmd_proto gemmd_tensor EXPORT gemmd DESTINATION lib)
install(DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/include/ DESTINATION include)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/client.h DESTINATION ${private_headers}/client/cpp)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/tensor ${PROJECT_BINARY_DIR}/proto/gemmd DESTINATION ${private_headers}
  FILES_MATCHING PATTERN *.h)

install(EXPORT gemmd NAMESPACE gemmd:: FILE gemmd-targets.cmake DESTINATION lib/cmake/gemmd)
write_basic_package_version_file(gemmd-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/gemmd-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/gemmd-config-version.cmake
  DESTINATION lib/cmake/gemmd)
