# Each FOLDER/NAME_test.c is one program, and one CTest test named FOLDER.NAME.

pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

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

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c)
foreach(source ${test_sources})
  string(REGEX REPLACE "(.*)/(.*)_test.c" "\\1.\\2" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "RELAXJIT=${PROJECT_BINARY_DIR}/relaxjit")
endforeach()
