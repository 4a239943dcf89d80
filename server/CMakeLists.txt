# Everything that needs no gRPC.
add_library(gemmd_engine
  engine/batch.cc engine/batcher.cc engine/budget.cc engine/engine.cc engine/staging.cc
  store/digest.cc store/tensor_store.cc store/upload.cc)
target_link_libraries(gemmd_engine
  PUBLIC gemmd_kernels absl::btree absl::clock_interface absl::node_hash_map
  PRIVATE ${XXHASH_LIBRARY})

add_library(gemmd_server
  address.cc server.cc telemetry/metrics.cc
  rpc/call_gate.cc rpc/job_parser.cc rpc/put_parser.cc rpc/reply_writer.cc rpc/service.cc rpc/stream_call.cc
  rpc/unary_call.cc)
target_compile_definitions(gemmd_server PUBLIC GEMMD_VERSION="${PROJECT_VERSION}")
target_link_libraries(gemmd_server PUBLIC gemmd_engine gemmd_proto gRPC::grpc++_reflection prometheus-cpp::pull)

add_executable(gemmd main.cc)
target_link_libraries(gemmd PRIVATE gemmd_server gemmd_health_description absl::log_initialize CLI11::CLI11)
