set(generated ${CMAKE_CURRENT_BINARY_DIR})

# The library `name`, of the messages in the files `service` and ARGN, and of the first one's stubs.
function(add_service_library name service)
  add_library(${name} ${service} ${ARGN})
  target_include_directories(${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
  target_link_libraries(${name} PUBLIC gRPC::grpc++ protobuf::libprotobuf)
  protobuf_generate(TARGET ${name} IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR} PROTOC_OUT_DIR ${generated})
  protobuf_generate(TARGET ${name} IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR} PROTOC_OUT_DIR ${generated}
    PROTOS ${service} LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
    PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
endfunction()

add_service_library(gemmd_generated gemmd/v1/matmul.proto gemmd/v1/tensor.proto)
add_service_library(gemmd_health_generated grpc/health/v1/health.proto)
add_service_library(gemmd_inference_generated inference/inference.proto)

add_library(gemmd_proto chunks.cc status.cc wire.cc)
target_link_libraries(gemmd_proto PUBLIC gemmd_generated gemmd_tensor absl::time)
