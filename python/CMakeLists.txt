find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_core NO_EXTRAS module.cpp interpreter.cpp tables.cpp tree_arrays.cpp
                    models.cpp datasets.cpp boosting.cpp single_trees.cpp ensembles.cpp shap.cpp)
target_link_libraries(_core PRIVATE sapwood_core)
install(TARGETS _core DESTINATION sapwood)
