# Each FOLDER/NAME_test.c is one program, and one CTest test named FOLDER.NAME.

pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

# With GNU ld, linking these programs against LLVM takes over twice as long as all the compiling.
include(CheckLinkerFlag)
check_linker_flag(C -fuse-ld=mold HAS_MOLD)
if(HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(test_support SYSTEM PUBLIC ${llvm_includedir})
find_path(CUDA_INCLUDE cuda_runtime_api.h
  PATHS $ENV{CUDA_HOME}/include $ENV{CUDA_PATH}/include /usr/local/cuda/include)
if(CUDA_INCLUDE)
  target_include_directories(test_support SYSTEM PUBLIC ${CUDA_INCLUDE})
endif()
target_link_libraries(test_support PUBLIC relaxjit_static PkgConfig::CHECK PkgConfig::FORMATS m)
target_compile_options(test_support PUBLIC -Wno-conversion)

if(CUDA_INCLUDE)
  add_subdirectory(standin)
endif()
add_library(skipped_test OBJECT standin/skipped.c)
target_link_libraries(skipped_test PRIVATE test_support)

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c)
foreach(source ${test_sources})
  string(REGEX REPLACE "(.*)/(.*)_test.c" "\\1.\\2" name ${source})
  set(environment RELAXJIT=${PROJECT_BINARY_DIR}/relaxjit RELAXJIT_CACHE=off)
  if(NOT name MATCHES "^(cuda|standin)[.]")
    add_executable(${name} ${source})
  elseif(CUDA_INCLUDE)
    # The program and relaxjit's dlopen must get the same instance of the stand-in.
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE standin)
    list(APPEND environment RELAXJIT_CUDART=${CMAKE_CURRENT_BINARY_DIR}/libcudart.so)
  else()
    add_executable(${name} $<TARGET_OBJECTS:skipped_test>)
  endif()
  if(CUDA_INCLUDE AND name MATCHES "^standin[.]")
    add_dependencies(${name} standin_kernels)
    list(APPEND environment KERNELS=${CMAKE_CURRENT_BINARY_DIR}/standin)
  endif()
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endforeach()

# `./dev test` leaves these to `./dev test-sweeps`.
set_tests_properties(codegen.misuse cuda.attention cuda.cublaslt cuda.gemm cuda.matvec cuda.networks
  cuda.ordering cuda.random cuda.traffic planner.planners_agree schedule.guard_pages
  schedule.networks schedule.random PROPERTIES LABELS sweep)

target_sources(cli.progress PRIVATE ../cli/progress.c ../cli/common.c)

add_subdirectory(aot)
add_subdirectory(fuzz)
add_subdirectory(arm EXCLUDE_FROM_ALL)

# It sees only what a user's program does.
add_executable(compat.program compat/program.c)
target_link_libraries(compat.program PRIVATE relaxjit_shared)
add_test(NAME compat.program COMMAND compat.program ${CMAKE_CURRENT_SOURCE_DIR}/compat/data)
set_tests_properties(compat.program PROPERTIES ENVIRONMENT RELAXJIT_CACHE=off)

# These make allocations fail.
set(wrapped malloc calloc realloc posix_memalign strdup strndup asprintf vasprintf free)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
add_library(failing OBJECT runtime/failing.c)
target_link_libraries(failing PRIVATE test_support)
set_target_properties(failing PROPERTIES C_VISIBILITY_PRESET default) # or ld refuses a sanitizer
target_link_options(failing INTERFACE ${wrapped})
foreach(name runtime.failures cuda.failures)
  target_link_libraries(${name} PRIVATE failing)
endforeach()

# install/run.sh runs these from an installed copy. Here they get our warnings, and the linter's.
foreach(example c jit aot)
  add_subdirectory(../examples/${example} examples/${example})
endforeach()

add_executable(bench.pools ../bench/pools.c)
target_include_directories(bench.pools PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(bench.pools PRIVATE relaxjit_runtime_static)

# Open MPI keeps some memory to the end.
if(TARGET relaxjit_mpi)
  add_executable(mpi.host mpi/host.c)
  target_link_libraries(mpi.host PRIVATE relaxjit_shared relaxjit_mpi MPI::MPI_C)
  add_test(NAME mpi.host COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mpi/run.sh -n 3 $<TARGET_FILE:mpi.host>)
  set_tests_properties(mpi.host PROPERTIES
    ENVIRONMENT "RELAXJIT_CACHE=off;ASAN_OPTIONS=detect_leaks=0")
endif()
