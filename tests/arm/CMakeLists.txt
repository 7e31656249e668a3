# Tests whose compiled code runs on Arm, under qemu-user. They are built only as the target `arm`, and
# run only with `ctest -C arm`.

include(ExternalProject)
ExternalProject_Add(arm.guest SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/guest BINARY_DIR guest
  CMAKE_ARGS --toolchain ${PROJECT_SOURCE_DIR}/cmake/aarch64-linux-gnu.cmake --log-level=WARNING
    -DCMAKE_C_FLAGS=-O2 -DCMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER}
    -DRELAXJIT_WERROR=${RELAXJIT_WERROR}
  BUILD_ALWAYS ON INSTALL_COMMAND "")
add_custom_target(arm)
add_dependencies(arm arm.guest)

set(wrapped compile instance_create instance_release instance_seed bind call call_builtin)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=rxj_)
add_library(relay STATIC relay.c wire.c)
target_compile_definitions(relay PRIVATE GUEST="${CMAKE_CURRENT_BINARY_DIR}/guest/guest")
target_include_directories(relay PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(relay PUBLIC relaxjit_static)
target_link_options(relay INTERFACE ${wrapped})

# Never built: it tells the linter how the guest is.
add_library(guest OBJECT guest.c)
target_link_libraries(guest PRIVATE test_support)

# The command, whose `run` is then on Arm.
add_executable(arm.relaxjit $<TARGET_OBJECTS:relaxjit>)
target_link_libraries(arm.relaxjit PRIVATE relay PkgConfig::FORMATS)
add_dependencies(arm arm.relaxjit)

# What to build for, and qemu's name of what to run on.
set(neon RELAXJIT_ARM_CPU=cortex-a53 QEMU_CPU=cortex-a53)
set(dotprod RELAXJIT_ARM_CPU=neoverse-n1 QEMU_CPU=neoverse-n1)
set(bf16 RELAXJIT_ARM_CPU=neoverse-v1 QEMU_CPU=max)

# arm_test(NAME SOURCE [CPU]...): on those CPUs, and with `ctest -C arm-all` on all three.
function(arm_test name source)
  add_executable(arm.${name} ${source})
  target_link_libraries(arm.${name} PRIVATE relay test_support)
  if(ARGN)
    add_dependencies(arm arm.${name})
  endif()
  add_dependencies(arm-all arm.${name})
  foreach(cpu neon dotprod bf16)
    set(configurations arm-all)
    if(cpu IN_LIST ARGN)
      list(APPEND configurations arm)
    endif()
    add_test(NAME arm.${name}.${cpu} CONFIGURATIONS ${configurations} COMMAND arm.${name}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(arm.${name}.${cpu} PROPERTIES ENVIRONMENT "${${cpu}}")
  endforeach()
endfunction()

add_custom_target(arm-all)
add_dependencies(arm-all arm)

arm_test(extensions extensions.c neon)
arm_test(decoder decoder.c neon dotprod)
arm_test(ops.values ../ops/values_test.c neon)
arm_test(codegen.arithmetic ../codegen/arithmetic_test.c dotprod)
arm_test(schedule.networks ../schedule/networks_test.c neon)
set_property(TEST arm.schedule.networks.neon arm.schedule.networks.dotprod
  arm.schedule.networks.bf16 APPEND PROPERTY ENVIRONMENT RELAXJIT_SEEDS=12)
foreach(name random attention convolution products quantised reducers rows tails written)
  arm_test(schedule.${name} ../schedule/${name}_test.c)
endforeach()
arm_test(runtime.states ../runtime/states_test.c)
arm_test(runtime.builtin ../runtime/builtin_test.c)

# Its product of integers fits none of Arm's dot instructions.
add_test(NAME arm.schedule.random.127 CONFIGURATIONS arm arm-all COMMAND arm.schedule.random)
set_tests_properties(arm.schedule.random.127 PROPERTIES ENVIRONMENT "${dotprod};RELAXJIT_FUZZ_SEED=127")
add_dependencies(arm arm.schedule.random)
