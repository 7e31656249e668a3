# The wheel's compiled parts: the extension, the library and the command, all in the package.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.SABIModule)

python_add_library(_native MODULE USE_SABI 3.10 WITH_SOABI
  native/builder.c native/compiler.c native/layout.c native/runtime.c native/signals.c
  native/values.c)
target_link_libraries(_native PRIVATE relaxjit_shared)

set_target_properties(_native relaxjit PROPERTIES INSTALL_RPATH "$ORIGIN")
set_target_properties(relaxjit_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _native relaxjit relaxjit_shared
  RUNTIME DESTINATION relaxjit
  LIBRARY DESTINATION relaxjit NAMELINK_SKIP)
