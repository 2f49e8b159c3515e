# Uses what ../library exports.
cmake_minimum_required(VERSION 3.13)
project(consumer C)

find_package(LPF REQUIRED CONFIG PATHS "${WITH_LPF}/lib" NO_DEFAULT_PATH)
find_package(LPF REQUIRED CONFIG)
include("${LIBRARY}/library.cmake")
add_link_options(LINKER:--as-needed)

foreach(kind static shared universal)
  add_executable(${kind} ../main.c)
  target_link_libraries(${kind} PRIVATE library::${kind})
endforeach()

add_executable(own_engine ../main.c)
target_link_libraries(own_engine PRIVATE library::static)
target_link_lpf(own_engine PRIVATE ENGINE pthread)

add_executable(by_name ../main.c ../report.c ../flags.c)
target_link_libraries(by_name PRIVATE lpf_hl lpf_hl_debug lpf_debug bsplib mcbsp)
