add_library(gemmd_weights preload.cc)
target_link_libraries(gemmd_weights PUBLIC gemmd_engine)
target_link_libraries(gemmd PRIVATE gemmd_weights)
