cmake_minimum_required(VERSION 3.22)
project(relaxjit VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "A JIT compiler for Apache TVM's Relax modules")

include(CMakeDependentOption)
option(RELAXJIT_COMPILER "Build the compiler and the command, and not only the runtime" ON)
cmake_dependent_option(RELAXJIT_TENSOR_FILES "Read and write tensor files, with jansson and libzip"
  OFF "NOT RELAXJIT_COMPILER" ON)
cmake_dependent_option(RELAXJIT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL} RELAXJIT_COMPILER OFF)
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

# The runtime

find_path(DLPACK_INCLUDE dlpack/dlpack.h REQUIRED CMAKE_FIND_ROOT_PATH_BOTH)
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS runtime/*.c)
set(runtime_needs pthread ${CMAKE_DL_LIBS} m)
if(RELAXJIT_TENSOR_FILES)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(FORMATS REQUIRED IMPORTED_TARGET jansson libzip)
  set(formats_need PkgConfig::FORMATS)
else()
  list(FILTER runtime_sources EXCLUDE REGEX "/runtime/formats/[^/]*$")
endif()
add_library(runtime_objects OBJECT ${runtime_sources})
target_include_directories(runtime_objects PRIVATE . include ${DLPACK_INCLUDE})
target_link_libraries(runtime_objects PRIVATE ${formats_need})

# relaxjit_library(TARGET KIND FILE [NEEDED]...)
function(relaxjit_library target kind file)
  add_library(${target} ${kind} $<TARGET_OBJECTS:runtime_objects>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} SOVERSION 0)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> ${DLPACK_INCLUDE})
  target_link_libraries(${target} PRIVATE ${ARGN} ${runtime_needs})
endfunction()

relaxjit_library(relaxjit_runtime_shared SHARED relaxjit_runtime ${formats_need})
target_link_options(relaxjit_runtime_shared PRIVATE LINKER:--no-undefined)
# A linker takes the tensor files from it only for a program that uses them, which adds their needs.
relaxjit_library(relaxjit_runtime_static STATIC relaxjit_runtime)
add_library(relaxjit::runtime ALIAS relaxjit_runtime_shared)
add_library(relaxjit::static_runtime ALIAS relaxjit_runtime_static)

if(RELAXJIT_COMPILER)
  include(cmake/Compiler.cmake)
endif()

# MPI has a library of its own, which is loaded only under a launcher. A wheel has its source
# instead, since it must be built with the cluster's MPI.
if(NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  find_package(MPI COMPONENTS C)
endif()
if(MPI_C_FOUND)
  add_library(relaxjit_mpi SHARED mpi/relaxjit_mpi.c)
  target_include_directories(relaxjit_mpi PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> ${DLPACK_INCLUDE})
  target_link_libraries(relaxjit_mpi PRIVATE MPI::MPI_C)
  add_library(relaxjit::mpi ALIAS relaxjit_mpi)
  add_dependencies(relaxjit_runtime_shared relaxjit_mpi)
  if(RELAXJIT_COMPILER)
    add_dependencies(relaxjit relaxjit_mpi)
  endif()
endif()

include(cmake/Install.cmake)
if(SKBUILD)
  add_subdirectory(python)
endif()

if(RELAXJIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
