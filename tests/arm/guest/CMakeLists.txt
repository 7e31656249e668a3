# A project of its own, since it is built with the toolchain for Arm.

cmake_minimum_required(VERSION 3.22)
project(guest LANGUAGES C)

set(RELAXJIT_COMPILER OFF)
add_subdirectory(../../.. relaxjit EXCLUDE_FROM_ALL)

add_executable(guest ../guest.c ../wire.c)
target_include_directories(guest PRIVATE ../../..)
target_link_libraries(guest PRIVATE relaxjit::static_runtime)
