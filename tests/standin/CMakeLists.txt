# The stand-in for libcudart, and the PTX of its tests' kernels.

file(GLOB standin_sources CONFIGURE_DEPENDS ptx/*.c runtime/*.c)
add_library(standin SHARED ${standin_sources})
target_include_directories(standin PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(standin SYSTEM PUBLIC ${CUDA_INCLUDE})
target_link_libraries(standin PRIVATE pthread m)

# It has the real library's soname, so that LD_LIBRARY_PATH chooses between the two. Its state
# must outlast a dlclose, as a driver's does.
file(STRINGS ${CUDA_INCLUDE}/cuda_runtime_api.h version_line REGEX "^#define +CUDART_VERSION ")
string(REGEX REPLACE ".* ([0-9]+)[0-9][0-9][0-9].*" "\\1" cuda_major ${version_line})
set_target_properties(standin PROPERTIES OUTPUT_NAME cudart SOVERSION ${cuda_major}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_options(standin PRIVATE LINKER:-z,nodelete
  INTERFACE LINKER:--enable-new-dtags LINKER:--no-as-needed)

# It is cuBLASLt and NCCL too, where those have headers.
foreach(library libcublasLt.so.${cuda_major} libnccl.so.2)
  add_custom_command(TARGET standin POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
    libcudart.so.${cuda_major} ${PROJECT_BINARY_DIR}/tests/${library})
endforeach()

# An instruction is a loop over 32 lanes, which should become a few vector instructions. Its
# rounding is the one that the PTX asks for, so nothing may be fused.
target_compile_options(standin PRIVATE -O3 -fopenmp-simd -fno-math-errno -ffp-contract=off)
include(CheckCSourceRuns)
check_c_source_runs("int main(void) { return !__builtin_cpu_supports(\"x86-64-v3\"); }" HAS_X86_V3)
if(HAS_X86_V3)
  target_compile_options(standin PRIVATE -march=x86-64-v3)
endif()

find_program(NVCC nvcc HINTS ${CUDA_INCLUDE}/../bin)
add_custom_target(standin_kernels)
if(NVCC)
  file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cu)
  file(GLOB kernel_headers CONFIGURE_DEPENDS kernels/*.h)
  foreach(source ${kernel_sources})
    get_filename_component(name ${source} NAME_WE)
    add_custom_command(OUTPUT ${name}.ptx DEPENDS ${source} ${kernel_headers}
      COMMAND ${NVCC} -ptx -arch=sm_90 ${source} -o ${name}.ptx)
    target_sources(standin_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
  endforeach()
endif()
