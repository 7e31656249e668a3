# Each target is a program fuzz.NAME, with its seeds in seeds/NAME/. With RELAXJIT_FUZZ it is a
# libFuzzer program; otherwise it is a test that runs on the seeds, and on fixed mutations of them.

option(RELAXJIT_FUZZ "Link tests/fuzz with libFuzzer, which needs clang" OFF)

set(root ${PROJECT_SOURCE_DIR})
add_library(fuzz_support STATIC ${root}/cli/common.c ${root}/cli/elements.c ${root}/cli/options.c
  ${root}/cli/signature.c ${root}/cli/sizes.c)
target_include_directories(fuzz_support PUBLIC ${root} ${root}/include ${DLPACK_INCLUDE})
target_link_libraries(fuzz_support PUBLIC ${runtime_needs} m)
if(RELAXJIT_FUZZ)
  # Without the code generator, a fuzzer starts quickly and has fewer counters to scan.
  file(GLOB_RECURSE parsers CONFIGURE_DEPENDS ${root}/ir/*.c ${root}/ops/*.c ${root}/import/*.c)
  target_sources(fuzz_support PRIVATE ${runtime_sources} ${parsers} ${root}/jit/module.c
    ${root}/jit/pauses.c ${root}/planner/config.c)
  target_include_directories(fuzz_support SYSTEM PRIVATE ${NANOPB_INCLUDE})
  target_link_libraries(fuzz_support PUBLIC ${NANOPB_LIBRARY})
  # Tracing comparisons would take a third of the time, and text is compared with strcmp.
  set_source_files_properties(${parsers} PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
  target_compile_options(fuzz_support PUBLIC -fsanitize=fuzzer-no-link)
  target_link_options(fuzz_support PUBLIC -fsanitize=fuzzer)
else()
  target_sources(fuzz_support PRIVATE replay.c)
  target_link_libraries(fuzz_support PUBLIC relaxjit_static)
endif()
add_custom_target(fuzzers)

# fuzzer(NAME PATTERN...): the patterns find its seeds, in these folders and all below them.
function(fuzzer name)
  add_executable(fuzz.${name} ${name}.c)
  target_link_libraries(fuzz.${name} PRIVATE fuzz_support)
  add_dependencies(fuzzers fuzz.${name})
  file(GLOB_RECURSE seeds CONFIGURE_DEPENDS ${ARGN})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/seeds/${name})
  foreach(seed ${seeds})
    file(SHA1 ${seed} hash)
    file(COPY_FILE ${seed} ${CMAKE_CURRENT_BINARY_DIR}/seeds/${name}/${hash} ONLY_IF_DIFFERENT)
  endforeach()
  add_test(NAME fuzz.${name} COMMAND fuzz.${name} ${seeds})
endfunction()

set(arrays ${CMAKE_CURRENT_BINARY_DIR}/arrays)
file(ARCHIVE_EXTRACT INPUT ${root}/tests/runtime/data/numpy.npz DESTINATION ${arrays})
file(GLOB data_folders ${root}/tests/*/data)
list(TRANSFORM data_folders APPEND /*.py OUTPUT_VARIABLE modules)

fuzzer(script ${modules})
fuzzer(metadata data/*.metadata)
fuzzer(onnx data/*.onnx)
fuzzer(tensors ${root}/tests/*.npz ${root}/tests/*.safetensors ${arrays}/*.npy)
fuzzer(manifest data/*.manifest)
fuzzer(options data/*.options)
target_sources(fuzz.script PRIVATE script_mutator.c)
