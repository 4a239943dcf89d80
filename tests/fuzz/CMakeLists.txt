# Every build can make this, because the linter needs its header.
add_library(gemmd_fuzz_generated EXCLUDE_FROM_ALL session.proto)
target_include_directories(gemmd_fuzz_generated SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gemmd_fuzz_generated PUBLIC gemmd_generated gemmd_inference_generated)
protobuf_generate(TARGET gemmd_fuzz_generated IMPORT_DIRS ${PROJECT_SOURCE_DIR}/proto APPEND_PATH)

function(add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_fuzzer ${name}_fuzzer.cc ${arg_SOURCES})
  target_link_libraries(${name}_fuzzer PRIVATE absl::check ${arg_LIBRARIES})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  # So that a fuzzer keeps working between the times that someone runs it.
  add_test(NAME Fuzz.${name}_seeds COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${PROJECT_BINARY_DIR} ${name} 0)
  set_tests_properties(Fuzz.${name}_seeds PROPERTIES LABELS ${name}_fuzzer)
endfunction()

if(GEMMD_SANITIZER)
  add_fuzzer(files LIBRARIES gemmd_tensor nlohmann_json::nlohmann_json)
  add_fuzzer(request SOURCES message_mutator.cc LIBRARIES gemmd_fuzz_generated gemmd_server)
endif()
