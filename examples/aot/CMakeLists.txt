cmake_minimum_required(VERSION 3.22)
project(relaxjit_ahead_of_time LANGUAGES C)

if(PROJECT_IS_TOP_LEVEL)
  find_package(relaxjit 0.1 REQUIRED)
  add_link_options(-static)
endif()

set(model ${PROJECT_SOURCE_DIR}/../shapes/model.py)
set(weights ${PROJECT_SOURCE_DIR}/../shapes/weights.safetensors)
add_custom_command(OUTPUT shapes.o shapes.h DEPENDS relaxjit::command ${model} ${weights}
  COMMAND relaxjit::command build ${model} --weights ${weights} --output shapes.o)

add_executable(classify classify.c shapes.o shapes.h)
target_include_directories(classify PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(classify PRIVATE relaxjit::static_runtime)
