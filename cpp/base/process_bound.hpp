#pragma once

#include <unistd.h>

#include <memory>
#include <utility>

namespace tokenloom {

// For objects that own threads or are waited on. A forked child inherits such an object without its
// threads, and destroying it there would wait for them for ever, so the child leaks it.
template <typename T, typename... Args>
std::shared_ptr<T> make_process_bound(Args&&... args) {
  return std::shared_ptr<T>(new T(std::forward<Args>(args)...), [creator = getpid()](T* object) {
    if (getpid() == creator) delete object;
  });
}

}  // namespace tokenloom
