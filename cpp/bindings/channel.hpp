#pragma once

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

#include <string>
#include <utility>

#include "base/channel.hpp"
#include "base/process_bound.hpp"
#include "bindings/bindings.hpp"

namespace tokenloom::bindings {

// As Handle, for a channel.
template <typename ChannelType>
struct ChannelHandle {
  std::shared_ptr<ChannelType> shared = make_process_bound<ChannelType>();
};

// Binds what tokenloom._threads.Service needs, as <name>Channel and <name>Call. The caller adds `answer`
// to the first and the request's fields to the second.
template <typename ChannelType>
auto bind_channel(nb::module_& module, const std::string& name) {
  using Self = ChannelHandle<ChannelType>;
  using Call = typename ChannelType::Call;
  struct Classes {
    nb::class_<Self> channel;
    nb::class_<Call> call;
  };
  Classes classes{{module, (name + "Channel").c_str()}, {module, (name + "Call").c_str()}};
  classes.channel.def(nb::init<>())
      .def(
          "take", [](Self& self) { return self.shared->take(); }, WithoutGil())
      .def("fail",
           [](Self& self, Call& call, const std::string& message) {
             self.shared->fail(call, std::make_exception_ptr(DataError(message)));
           })
      .def("close", [](Self& self) { self.shared->close(); });
  return classes;
}

}  // namespace tokenloom::bindings
