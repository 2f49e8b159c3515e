# Exports libraries that use lpf, as ALP/GraphBLAS does.
cmake_minimum_required(VERSION 3.13)
project(library C)

find_package(lpf REQUIRED CONFIG)
if(NOT "shm" IN_LIST LPF_ENGINES OR "imp" IN_LIST LPF_ENGINES OR NOT LPF_CONFIG_NAME OR DEFINED LPF_ENGINE)
  message(FATAL_ERROR "wrong variables: ${LPF_ENGINES}, ${LPF_CONFIG_NAME}, ${LPF_ENGINE}")
endif()
foreach(tool LPF_LPFCC LPF_LPFCXX LPF_LPFRUN)
  if(NOT IS_ABSOLUTE "${${tool}}" OR NOT EXISTS "${${tool}}")
    message(FATAL_ERROR "wrong ${tool}: ${${tool}}")
  endif()
endforeach()

add_library(static STATIC ../report.c)
target_link_lpf(static PUBLIC HL ENGINE shm)
add_library(shared SHARED ../report.c)
target_link_lpf(shared ENGINE shm PRIVATE BSPLIB)
add_library(universal SHARED ../report.c)
target_link_lpf(universal "PRIVATE}" ENGINE imp)

export(TARGETS static shared universal NAMESPACE library:: FILE library.cmake)
