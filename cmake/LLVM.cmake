# Finds LLVM. Sets llvm_includedir, LLVM_LIBRARY, and llvm_needs, which is what the compiler links.

# llvm-config, since LLVM's own CMake package needs a C++ compiler and the static libraries.
find_program(LLVM_CONFIG REQUIRED
  NAMES llvm-config-22 llvm-config-21 llvm-config-20 llvm-config-19 llvm-config)
foreach(fact version includedir libdir)
  execute_process(COMMAND ${LLVM_CONFIG} --${fact} OUTPUT_VARIABLE llvm_${fact}
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(llvm_version VERSION_LESS 19)
  message(FATAL_ERROR "${LLVM_CONFIG} is LLVM ${llvm_version}; 19 or later is needed")
endif()
find_library(LLVM_LIBRARY LLVM PATHS ${llvm_libdir} NO_DEFAULT_PATH REQUIRED)
# Debian's is a link into the system's folder. Through the link, a package would not find its owner.
file(REAL_PATH ${LLVM_LIBRARY} LLVM_LIBRARY)
set(llvm_needs ${LLVM_LIBRARY})

if(RELAXJIT_OWN_LLVM)
  execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles orcjit passes linker irreader
      perfjitevents x86codegen aarch64codegen nvptxcodegen
    OUTPUT_VARIABLE archives OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(archives)
  # No symbol of an archive is exported, so none meets that of another LLVM in the process.
  set(llvm_needs ${archives} -l:libstdc++.a z zstd
    -Wl,--exclude-libs,ALL -Wl,--gc-sections -Wl,--no-undefined)
endif()
