# aot.typed is compiled against a header that the command writes.

set(module ${CMAKE_CURRENT_SOURCE_DIR}/data/typed.py)
add_custom_command(OUTPUT typed.o typed.h DEPENDS relaxjit ${module}
  COMMAND relaxjit build ${module} --output typed.o)
add_library(typed_library STATIC typed.o typed.h)
set_target_properties(typed_library PROPERTIES LINKER_LANGUAGE C)
target_include_directories(typed_library INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(aot.typed PRIVATE typed_library)

# bench/shipped.py links it with a model. Here it gets our warnings, and the linter's.
add_library(bench.first_result OBJECT ${PROJECT_SOURCE_DIR}/bench/first_result.c)
target_link_libraries(bench.first_result PRIVATE relaxjit_runtime_static)
