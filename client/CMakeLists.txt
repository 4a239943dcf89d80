add_library(gemmd_client
  cpp/channel.cc cpp/client.cc cpp/connection.cc cpp/matmul.cc cpp/row_cuts.cc
  cpp/send_product.cc)
target_link_libraries(gemmd_client PUBLIC gemmd_proto PRIVATE absl::flat_hash_set absl::random_random)
include(cpp/package.cmake)

add_executable(gemmctl cli/command.cc cli/main.cc cli/matmul_command.cc cli/put_command.cc cli/store_commands.cc)
target_compile_definitions(gemmctl PRIVATE GEMMD_VERSION="${PROJECT_VERSION}")
target_link_libraries(gemmctl PRIVATE gemmd_client absl::log_initialize CLI11::CLI11)

add_subdirectory(cli/load)
