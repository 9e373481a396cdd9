#pragma once

#include <cstdint>
#include <functional>
#include <utility>

// Stops work that is far down the stack, such as merging one word of 100 MB, without a flag being handed
// through every call. Whoever starts the work says how to check, and long loops call check_interruption().
namespace tokenloom {

// While one lives, check_interruption() on the same thread calls `check`, which throws to stop the work.
class InterruptionScope {
 public:
  explicit InterruptionScope(std::function<void()> check)
      : check_(std::move(check)), outer_(std::exchange(innermost, this)) {}
  InterruptionScope(const InterruptionScope&) = delete;
  InterruptionScope& operator=(const InterruptionScope&) = delete;
  ~InterruptionScope() { innermost = outer_; }

 private:
  friend void check_interruption();

  static inline thread_local const InterruptionScope* innermost = nullptr;
  const std::function<void()> check_;
  const InterruptionScope* const outer_;
};

// Call it every few milliseconds, with no lock held.
[[gnu::noinline, gnu::cold]] inline void check_interruption() {
  if (const InterruptionScope* scope = InterruptionScope::innermost) scope->check_();
}

// For a loop whose steps are too short for a check in each.
class InterruptionTicker {
 public:
  void tick() {
    if (++steps_ % 8192 == 0) check_interruption();
  }

 private:
  uint32_t steps_ = 0;
};

}  // namespace tokenloom
