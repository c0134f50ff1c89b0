find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_core NO_EXTRAS module.cpp interpreter.cpp tables.cpp time_text.cpp tree_arrays.cpp
                    models.cpp model_builders.cpp prediction.cpp losses.cpp
                    datasets.cpp training_set.cpp job.cpp training.cpp shap.cpp)
target_link_libraries(_core PRIVATE sapwood_core)
target_precompile_headers(_core PRIVATE ${standard_headers} <pybind11/numpy.h> <pybind11/stl.h>)
install(TARGETS _core DESTINATION sapwood)

# Each Cython module links only the single-row scorer, and is handed its models by _core.
function(add_cython_module name)
  set(package ${PROJECT_SOURCE_DIR}/src)
  add_custom_command(
    OUTPUT ${name}.cpp
    COMMAND Python::Interpreter -m cython --cplus -Werror --module-name sapwood.${name} -I ${package}
            -I ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.pyx -o ${name}.cpp
    DEPENDS ${name}.pyx row_scoring.pxd ${package}/sapwood/compiled.pxd)
  Python_add_library(${name} MODULE WITH_SOABI ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_compile_options(${name} PRIVATE -w) # the code is Cython's
  target_link_libraries(${name} PRIVATE sapwood_core)
  install(TARGETS ${name} DESTINATION sapwood)
endfunction()

add_cython_module(_records)
add_cython_module(compiled)
