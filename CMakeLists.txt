cmake_minimum_required(VERSION 3.22)
project(relaxjit VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "A JIT compiler for Apache TVM's Relax modules")

option(RELAXJIT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(RELAXJIT_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(RELAXJIT_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(RELAXJIT_OWN_LLVM "Link LLVM in and hide it, rather than share the system's" OFF)
option(RELAXJIT_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers)
if(RELAXJIT_WERROR)
  add_compile_options(-Werror)
endif()
if(RELAXJIT_SANITIZE OR RELAXJIT_SANITIZE_THREADS)
  add_compile_options(-O1 -g1) # more takes twice as long to compile, and finds nothing more
endif()
if(RELAXJIT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
elseif(RELAXJIT_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()

# Dependencies

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(FORMATS REQUIRED IMPORTED_TARGET jansson libzip)
find_path(DLPACK_INCLUDE dlpack/dlpack.h REQUIRED)
find_path(UTHASH_INCLUDE uthash.h REQUIRED)
find_path(XXHASH_INCLUDE xxhash.h REQUIRED)
find_path(NANOPB_INCLUDE pb_decode.h PATH_SUFFIXES nanopb REQUIRED)
find_library(NANOPB_LIBRARY protobuf-nanopb REQUIRED)
include(cmake/LLVM.cmake)

# The libraries

file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS runtime/*.c)
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS
  ir/*.c ops/*.c import/*.c planner/*.c schedule/*.c codegen/*.c jit/*.c)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS
  include/*.h runtime/*.h ir/*.h ops/*.h import/*.h planner/*.h schedule/*.h codegen/*.h jit/*.h)
set(all_sources ${runtime_sources} ${compiler_sources} ${headers})
list(JOIN all_sources "\n" source_lines)
file(GENERATE OUTPUT sources.txt CONTENT "${source_lines}")
add_custom_command(OUTPUT sources_digest.c DEPENDS ${all_sources} ${PROJECT_BINARY_DIR}/sources.txt
  COMMAND ${CMAKE_COMMAND} -DLIST=sources.txt -DOUTPUT=sources_digest.c
    -P ${PROJECT_SOURCE_DIR}/cmake/SourcesDigest.cmake VERBATIM)
add_library(runtime_objects OBJECT ${runtime_sources})
add_library(compiler_objects OBJECT ${compiler_sources} sources_digest.c)
set(runtime_needs PkgConfig::FORMATS Threads::Threads ${CMAKE_DL_LIBS} m)
foreach(objects runtime_objects compiler_objects)
  target_include_directories(${objects} PRIVATE . include ${DLPACK_INCLUDE})
  target_link_libraries(${objects} PRIVATE ${runtime_needs})
endforeach()
target_include_directories(compiler_objects SYSTEM PRIVATE
  ${llvm_includedir} ${UTHASH_INCLUDE} ${XXHASH_INCLUDE} ${NANOPB_INCLUDE})
target_compile_definitions(compiler_objects PRIVATE RXJ_VERSION="${PROJECT_VERSION}")

function(relaxjit_library target kind file)
  add_library(${target} ${kind} $<TARGET_OBJECTS:runtime_objects>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} SOVERSION 0)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> ${DLPACK_INCLUDE})
  target_link_libraries(${target} PRIVATE ${runtime_needs})
  if(file STREQUAL relaxjit)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:compiler_objects>)
    target_link_libraries(${target} PRIVATE ${llvm_needs} ${NANOPB_LIBRARY} m)
  endif()
endfunction()

relaxjit_library(relaxjit_shared SHARED relaxjit)
relaxjit_library(relaxjit_static STATIC relaxjit)
relaxjit_library(relaxjit_runtime_shared SHARED relaxjit_runtime)
relaxjit_library(relaxjit_runtime_static STATIC relaxjit_runtime)
target_link_options(relaxjit_shared PRIVATE LINKER:--exclude-libs,libprotobuf-nanopb.a)
target_link_options(relaxjit_runtime_shared PRIVATE LINKER:--no-undefined)

# For a host that includes relaxjit/llvm.h, and so needs the same LLVM.
add_library(relaxjit_llvm INTERFACE)
target_include_directories(relaxjit_llvm SYSTEM INTERFACE ${llvm_includedir})
target_link_libraries(relaxjit_llvm INTERFACE relaxjit_shared ${LLVM_LIBRARY})

add_library(relaxjit::llvm ALIAS relaxjit_llvm)
add_library(relaxjit::relaxjit ALIAS relaxjit_shared)
add_library(relaxjit::runtime ALIAS relaxjit_runtime_shared)

# The command, which sees only the public headers

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(relaxjit ${cli_sources})
target_link_libraries(relaxjit PRIVATE relaxjit_shared PkgConfig::FORMATS m)
add_executable(relaxjit::command ALIAS relaxjit)

include(cmake/Install.cmake)
if(SKBUILD)
  add_subdirectory(python)
endif()

if(RELAXJIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
