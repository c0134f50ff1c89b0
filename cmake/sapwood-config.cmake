# Defines sapwood::sapwood, the shared library, and sapwood::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/sapwood-targets.cmake")
