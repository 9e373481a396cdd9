#pragma once

#include <dlfcn.h>

namespace tokenloom {

// A library that is loaded at run time, since the build has neither it nor its headers. It stays loaded.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name) : handle_(dlopen(name, RTLD_LAZY | RTLD_LOCAL)) {}

  // False if the library or the symbol is missing.
  template <typename Function>
  bool find(Function*& function, const char* symbol) const {
    function = handle_ ? reinterpret_cast<Function*>(dlsym(handle_, symbol)) : nullptr;
    return function != nullptr;
  }

 private:
  void* handle_;
};

}  // namespace tokenloom
