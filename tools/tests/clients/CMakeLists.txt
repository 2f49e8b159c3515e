# Knows nothing of lpf: the wrappers are its compilers.
cmake_minimum_required(VERSION 3.13)
project(wrapped C CXX)

add_executable(in_c main.c report.c flags.c)

configure_file(main.c main.cpp COPYONLY)
configure_file(report.c report.cpp COPYONLY)
add_library(report SHARED ${CMAKE_BINARY_DIR}/report.cpp)
add_executable(in_cxx ${CMAKE_BINARY_DIR}/main.cpp)
target_link_libraries(in_cxx report)
