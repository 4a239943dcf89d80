cmake_minimum_required(VERSION 3.29)
project(example CXX)

find_package(gemmd 0.1 REQUIRED)
add_executable(example main.cc)
target_link_libraries(example PRIVATE gemmd::client)
