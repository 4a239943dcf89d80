# These run by default, on the small samples that make_samples.py wrote. run.sh has the tests that need the
# formats' own packages.
add_test_program(checkpoint_test
  SOURCES folder_test.cc formats_test.cc loader_test.cc programs_test.cc support.cc
          ../end_to_end/fixture.cc
  LIBRARIES gemmd_client nlohmann_json::nlohmann_json re2::re2)
add_dependencies(checkpoint_test gemmd gemmctl)
