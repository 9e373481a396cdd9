#pragma once

#include <chrono>

#include "bindings/bindings.hpp"

// What the bindings of stores and of the job that writes them share.
namespace tokenloom::bindings {

// Calls that wait return this often, so that Python sees Ctrl-C.
constexpr std::chrono::milliseconds kWaitSlice{50};

void bind_prepare(nb::module_& module);
void bind_prepare_output(nb::module_& module);

}  // namespace tokenloom::bindings
