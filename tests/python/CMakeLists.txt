# Each file of the Python client's tests is one test. The first installs what the others need.
set(run ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_test(NAME Python.BuildsAndImports COMMAND ${run} --install)
set_tests_properties(Python.BuildsAndImports PROPERTIES FIXTURES_SETUP python)

file(GLOB files CONFIGURE_DEPENDS *_test.py)
foreach(file ${files})
  cmake_path(GET file STEM name)
  add_test(NAME Python.${name} COMMAND ${run} ${file})
  set_tests_properties(Python.${name} PROPERTIES FIXTURES_REQUIRED python)
endforeach()
