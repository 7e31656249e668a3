# The compiler's libraries, which have the runtime inside, and the command.

find_path(UTHASH_INCLUDE uthash.h REQUIRED)
find_path(XXHASH_INCLUDE xxhash.h REQUIRED)
find_path(NANOPB_INCLUDE pb_decode.h PATH_SUFFIXES nanopb REQUIRED)
find_library(NANOPB_LIBRARY protobuf-nanopb REQUIRED)
include(cmake/LLVM.cmake)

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
add_library(compiler_objects OBJECT ${compiler_sources} sources_digest.c)
target_include_directories(compiler_objects PRIVATE . include ${DLPACK_INCLUDE})
target_link_libraries(compiler_objects PRIVATE ${formats_need})
target_include_directories(compiler_objects SYSTEM PRIVATE
  ${llvm_includedir} ${UTHASH_INCLUDE} ${XXHASH_INCLUDE} ${NANOPB_INCLUDE})
target_compile_definitions(compiler_objects PRIVATE RXJ_VERSION="${PROJECT_VERSION}")

set(compiler_needs ${formats_need} ${llvm_needs} ${NANOPB_LIBRARY})
relaxjit_library(relaxjit_shared SHARED relaxjit ${compiler_needs})
relaxjit_library(relaxjit_static STATIC relaxjit ${compiler_needs})
foreach(library relaxjit_shared relaxjit_static)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:compiler_objects>)
endforeach()
target_link_options(relaxjit_shared PRIVATE LINKER:--exclude-libs,libprotobuf-nanopb.a)

# For a host that includes relaxjit/llvm.h, and so needs the same LLVM.
add_library(relaxjit_llvm INTERFACE)
target_include_directories(relaxjit_llvm SYSTEM INTERFACE ${llvm_includedir})
target_link_libraries(relaxjit_llvm INTERFACE relaxjit_shared ${LLVM_LIBRARY})

add_library(relaxjit::llvm ALIAS relaxjit_llvm)
add_library(relaxjit::relaxjit ALIAS relaxjit_shared)

# The command, which sees only the public headers

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(relaxjit ${cli_sources})
target_link_libraries(relaxjit PRIVATE relaxjit_shared PkgConfig::FORMATS m)
add_dependencies(relaxjit relaxjit_runtime_shared) # which the libraries that it builds may open
add_executable(relaxjit::command ALIAS relaxjit)
