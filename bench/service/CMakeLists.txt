add_library(gemmd_service_goals goals.cc)
target_link_libraries(gemmd_service_goals PUBLIC gemmd_load)

add_executable(gemmd-service-bench
  churn.cc comparison.cc contenders.cc echo_server.cc gemmd_server.cc main.cc memory.cc neighbour.cc recorder.cc
  rows_protocol.cc scenarios.cc server_process.cc triton_protocol.cc)
target_link_libraries(gemmd-service-bench
  PRIVATE gemmd_service_goals gemmd_inference_generated absl::log_initialize CLI11::CLI11)
