cmake_minimum_required(VERSION 3.22)
project(relaxjit_from_c LANGUAGES C)

# An installed copy, unless -DRELAXJIT_GIT=URL names a repository to build along.
if(RELAXJIT_GIT)
  include(FetchContent)
  FetchContent_Declare(relaxjit GIT_REPOSITORY ${RELAXJIT_GIT} GIT_TAG HEAD)
  FetchContent_MakeAvailable(relaxjit)
elseif(PROJECT_IS_TOP_LEVEL)
  find_package(relaxjit 0.1 REQUIRED)
endif()

foreach(example first generate complete)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE relaxjit::relaxjit)
endforeach()
