#pragma once

#include <atomic>
#include <cstddef>

namespace tokenloom {

// Addresses at which a file is mapped for reading.
struct MappedRange {
  char* data = nullptr;
  size_t size = 0;
  std::atomic<bool> has_faulted = false;

  // Puts zeros in the file's place. A thread that is reading there reads on, unharmed.
  bool replace_with_zeros() const;
};

// Reading a mapped page that the file no longer has raises SIGBUS. While this guard lives, such a fault of
// this thread within `range` sets its `has_faulted` and replaces it with zeros. Every other SIGBUS goes to
// the handler that the program had set, or has its usual effect.
class BusErrorGuard {
 public:
  explicit BusErrorGuard(MappedRange& range);
  BusErrorGuard(const BusErrorGuard&) = delete;
  BusErrorGuard& operator=(const BusErrorGuard&) = delete;
  ~BusErrorGuard() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    guarded_.store(nullptr, std::memory_order_relaxed);
  }

  // Puts the guards' handler in front of the program's, unless it is there. Guards do so now and then.
  static void install_handler();

 private:
  std::atomic<MappedRange*>& guarded_;
};

}  // namespace tokenloom
