add_test_program(load_test
  SOURCES decisions_test.cc generator_test.cc programs_test.cc report_test.cc ../end_to_end/fixture.cc
  LIBRARIES gemmd_load gemmd_service_goals nlohmann_json::nlohmann_json re2::re2)
add_dependencies(load_test gemmd gemmctl)
if(NOT GEMMD_SANITIZER)
  add_dependencies(load_test gemmd-service-bench)
endif()
