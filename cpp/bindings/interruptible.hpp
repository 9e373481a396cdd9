#pragma once

#include <chrono>
#include <optional>

#include "base/interruption.hpp"
#include "bindings/bindings.hpp"

namespace tokenloom::bindings {

// Lets go of the GIL for a scope, and takes it back now and then to run Python's signal handlers. That goes
// through ReleasedGil too, so a daemon thread is parked at exit.
class InterruptibleWithoutGil {
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{50};

  void run_handlers() {
    if (Clock::now() < due_) return;
    released_.reset();
    const auto raised = PyErr_CheckSignals() == 0 ? nullptr : std::make_exception_ptr(nb::python_error());
    released_.emplace();
    if (raised) std::rethrow_exception(raised);
    due_ = Clock::now() + kInterval;
  }

  std::optional<ReleasedGil> released_{std::in_place};
  Clock::time_point due_ = Clock::now() + kInterval;
  const InterruptionScope scope_{[this] { run_handlers(); }};
};

}  // namespace tokenloom::bindings
