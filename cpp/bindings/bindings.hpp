#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <string_view>

namespace tokenloom::bindings {

namespace nb = nanobind;

// Lets go of the GIL for a scope. Before 3.14, Python ends a daemon thread that asks for the GIL back during
// exit by unwinding it, which aborts the process from a destructor. Such a thread sleeps here instead.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// For every call that can wait or take long.
using WithoutGil = nb::call_guard<ReleasedGil>;

// Python's handle on a shared engine object. The engine copies `shared` and never holds the Python object,
// whose release would need the GIL.
template <typename T>
struct Handle {
  std::shared_ptr<const T> shared;
};

// Paths cross as bytes, since they need not be UTF-8.
inline std::string to_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
inline nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

void bind_errors(nb::module_& module);
void bind_simd(nb::module_& module);
void bind_sources(nb::module_& module);
void bind_tokenizer(nb::module_& module);
void bind_templates(nb::module_& module);
void bind_store(nb::module_& module);
void bind_loader(nb::module_& module);
void bind_inspection(nb::module_& module);

}  // namespace tokenloom::bindings
