# The wheel's compiled parts: the extension, beside all that cmake/Install.cmake puts in the package.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.SABIModule)

python_add_library(_native MODULE USE_SABI 3.10 WITH_SOABI
  native/builder.c native/compiler.c native/layout.c native/ranks.c native/runtime.c
  native/signals.c native/values.c)
target_link_libraries(_native PRIVATE relaxjit_shared)

set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
# A wheel has no symbolic links, so a library has one name.
set_property(TARGET relaxjit_shared relaxjit_runtime_shared PROPERTY SOVERSION)
install(TARGETS _native LIBRARY DESTINATION .)
install(FILES ${DLPACK_INCLUDE}/dlpack/dlpack.h DESTINATION include/dlpack)
