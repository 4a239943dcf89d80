add_test_program(replicas_test
  SOURCES access_test.cc backoff_test.cc replicas_test.cc ../end_to_end/fixture.cc
  LIBRARIES gemmd_load re2::re2)
add_dependencies(replicas_test gemmd gemmctl)
