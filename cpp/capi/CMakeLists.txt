# The C API, as a shared and a static library made of the core's own objects, and their package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The Python package needs none of this. Its build can still be asked for the target
# sapwood_libraries and the component "library".
if(SAPWOOD_PYTHON)
  set(on_request EXCLUDE_FROM_ALL)
endif()
set(installed COMPONENT library ${on_request})
get_filename_component(headers ../include ABSOLUTE)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sapwood_capi OBJECT ${on_request} ${sources})
target_include_directories(sapwood_capi PUBLIC ${headers})
target_link_libraries(sapwood_capi PUBLIC sapwood_core)
target_precompile_headers(sapwood_capi PRIVATE ${standard_headers})

set(objects $<TARGET_OBJECTS:sapwood_capi> $<TARGET_OBJECTS:sapwood_core> ${kernel_objects})
add_library(sapwood_shared SHARED ${on_request} ${objects})
add_library(sapwood_static STATIC ${on_request} ${objects})
add_custom_target(sapwood_libraries DEPENDS sapwood_shared sapwood_static)
foreach(library sapwood_shared sapwood_static)
  add_dependencies(${library} sapwood_core)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME sapwood LINKER_LANGUAGE CXX)
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${headers}>)
endforeach()

# The API only grows, so the shared library's name never changes.
set_target_properties(sapwood_shared PROPERTIES EXPORT_NAME sapwood VERSION ${PROJECT_VERSION}
                      SOVERSION 0)
set_target_properties(sapwood_static PROPERTIES EXPORT_NAME static)
add_library(sapwood::sapwood ALIAS sapwood_shared)
add_library(sapwood::static ALIAS sapwood_static)

if(APPLE)
  target_link_options(sapwood_shared PRIVATE LINKER:-exported_symbol,_sapwood_*)
else()
  # Idle threads sleep in the library's code, so dlclose must not unmap it.
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(sapwood_shared PRIVATE LINKER:--version-script=${script} LINKER:-z,nodelete)
  set_target_properties(sapwood_shared PROPERTIES LINK_DEPENDS ${script})
endif()

# A C compiler does not link these by itself.
set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
list(REMOVE_DUPLICATES runtime)
target_link_libraries(sapwood_static INTERFACE "$<$<LINK_LANGUAGE:C>:${runtime}>")

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sapwood)
install(TARGETS sapwood_shared sapwood_static EXPORT sapwood
        LIBRARY ${installed} ARCHIVE ${installed}
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${headers}/sapwood TYPE INCLUDE ${installed})
install(EXPORT sapwood FILE sapwood-targets.cmake NAMESPACE sapwood::
        DESTINATION ${package_folder} ${installed})
write_basic_package_version_file(sapwood-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/sapwood-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/sapwood-config-version.cmake
        DESTINATION ${package_folder} ${installed})

# Paths are relative to the file, so the package works under any --prefix.
file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(APPEND runtime ${CMAKE_DL_LIBS})
list(TRANSFORM runtime PREPEND -l)
list(JOIN runtime " " runtime)
configure_file(${PROJECT_SOURCE_DIR}/cmake/sapwood.pc.in sapwood.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sapwood.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${installed})
