# Knows of lpf and MPI only through the installed library.
cmake_minimum_required(VERSION 3.13)
project(application CXX)
set(CMAKE_CXX_STANDARD 11)

find_package(alp REQUIRED CONFIG)
foreach(mode automatic hooked)
  foreach(kind static shared)
    add_executable(${mode}_${kind} ${mode}.cpp)
    target_link_libraries(${mode}_${kind} PRIVATE alp::alp_${kind})
  endforeach()
endforeach()
