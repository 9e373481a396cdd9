#pragma once

#include <chrono>
#include <string>

#include "bindings/bindings.hpp"

// What the bindings of stores and of the job that writes them share.
namespace tokenloom::bindings {

// Calls that wait return this often, so that Python sees Ctrl-C.
constexpr std::chrono::milliseconds kWaitSlice{50};

// Paths cross as bytes, since they need not be UTF-8.
inline std::string to_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void bind_prepare(nb::module_& module);
void bind_prepare_output(nb::module_& module);

}  // namespace tokenloom::bindings
