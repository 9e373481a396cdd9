#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <tuple>

namespace tokenloom {

// Lends each caller an object that no other caller has, and keeps it warm for the next. It holds as many as
// were ever in use at once. It takes no lock, so a forked child can go on using it: what was on loan at the
// fork simply stays so.
template <typename T>
class LendingPool {
 public:
  LendingPool() = default;
  LendingPool(const LendingPool&) = delete;
  LendingPool& operator=(const LendingPool&) = delete;
  ~LendingPool() {
    // After a fork, one that was on loan may be half changed.
    for (Slot& slot : slots_) {
      if (slot.lent) std::ignore = slot.object.release();
    }
  }

  // Calls `job(T&)`. If that throws, the object is not lent again.
  template <typename Job>
  void lend(const Job& job) {
    Slot overflow;
    Loan loan{claim(overflow)};
    if (!loan.slot.object) loan.slot.object = std::make_unique<T>();
    job(*loan.slot.object);
    loan.intact = true;
  }

 private:
  struct Slot {
    std::atomic<bool> lent = false;
    std::unique_ptr<T> object;
  };

  struct Loan {
    Slot& slot;
    bool intact = false;

    ~Loan() {
      if (!intact) slot.object.reset();
      slot.lent.store(false, std::memory_order_release);
    }
  };

  Slot& claim(Slot& overflow) {
    const auto take = [this](size_t index) {
      return !slots_[index].lent.exchange(true, std::memory_order_acquire);
    };
    // The object that this thread had last is the one in its core's cache.
    static thread_local size_t last = 0;
    if (take(last)) return slots_[last];
    for (size_t index = 0; index < slots_.size(); ++index) {
      if (take(index)) return slots_[last = index];
    }
    return overflow;
  }

  std::array<Slot, 512> slots_;
};

}  // namespace tokenloom
