set(generated ${CMAKE_CURRENT_BINARY_DIR})
add_library(gemmd_generated gemmd/v1/matmul.proto gemmd/v1/tensor.proto)
target_include_directories(gemmd_generated SYSTEM PUBLIC ${generated})
target_link_libraries(gemmd_generated PUBLIC gRPC::grpc++ protobuf::libprotobuf)
protobuf_generate(TARGET gemmd_generated IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR} PROTOC_OUT_DIR ${generated})
protobuf_generate(TARGET gemmd_generated IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR} PROTOC_OUT_DIR ${generated}
  PROTOS gemmd/v1/matmul.proto LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
  PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")

add_library(gemmd_proto chunks.cc status.cc wire.cc)
target_link_libraries(gemmd_proto PUBLIC gemmd_generated gemmd_tensor absl::time)

# Nothing calls this code. Linking it puts the description where reflection finds it.
add_library(gemmd_health_description OBJECT grpc/health/v1/health.proto)
target_include_directories(gemmd_health_description SYSTEM PRIVATE ${generated})
target_link_libraries(gemmd_health_description PUBLIC protobuf::libprotobuf)
protobuf_generate(TARGET gemmd_health_description IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR} PROTOC_OUT_DIR ${generated})
