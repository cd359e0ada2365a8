#include <pybind11/pybind11.h>

int steps(pybind11::handle setting) { return setting.cast<int>(); }
