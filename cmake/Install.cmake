# What `cmake --install` and CPack give. The static compiler is for add_subdirectory alone.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set_target_properties(relaxjit_runtime_shared PROPERTIES EXPORT_NAME runtime)
set_target_properties(relaxjit_runtime_static PROPERTIES EXPORT_NAME static_runtime)
install(TARGETS relaxjit_runtime_shared relaxjit_runtime_static EXPORT relaxjit
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/relaxjit/runtime.h include/relaxjit/ranks.h include/relaxjit/mpi.h
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/relaxjit)
if(TARGET relaxjit_mpi)
  set_target_properties(relaxjit_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON EXPORT_NAME mpi)
  install(TARGETS relaxjit_mpi EXPORT relaxjit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endif()
install(FILES mpi/relaxjit_mpi.c DESTINATION ${CMAKE_INSTALL_DATADIR}/relaxjit)
install(FILES LICENSE TYPE DOC)
set(installed_libraries relaxjit_runtime)

if(RELAXJIT_COMPILER)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(relaxjit PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib} EXPORT_NAME command)
  set_target_properties(relaxjit_shared PROPERTIES
    INSTALL_RPATH_USE_LINK_PATH ON EXPORT_NAME relaxjit)
  set_target_properties(relaxjit_llvm PROPERTIES EXPORT_NAME llvm)
  install(TARGETS relaxjit relaxjit_shared EXPORT relaxjit
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/relaxjit TYPE INCLUDE PATTERN llvm.h EXCLUDE)
  if(NOT RELAXJIT_OWN_LLVM) # with which a host could share no module
    install(TARGETS relaxjit_llvm EXPORT relaxjit)
    install(FILES include/relaxjit/llvm.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/relaxjit)
  endif()
  install(FILES docs/relaxjit.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  list(APPEND installed_libraries relaxjit)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/relaxjit)
install(EXPORT relaxjit NAMESPACE relaxjit:: FILE relaxjit-config.cmake
  DESTINATION ${package_folder})
write_basic_package_version_file(relaxjit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/relaxjit-config-version.cmake DESTINATION ${package_folder})

# The paths are relative to the file itself, so that any prefix may be given when installing.
file(RELATIVE_PATH pkgconfig_to_include
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(library ${installed_libraries})
  string(REPLACE _ - name ${library})
  configure_file(cmake/relaxjit.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The relaxjit project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libdlpack-dev)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # which also has dpkg run ldconfig
  include(CPack)
endif()
