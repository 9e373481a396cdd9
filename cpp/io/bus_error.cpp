#include "io/bus_error.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>

namespace tokenloom {
namespace {

// A program may set a handler of its own at any time, as faulthandler and PyTorch's workers do.
constexpr uint32_t kGuardsPerInstall = 1024;

struct ThreadState {
  std::atomic<MappedRange*> guarded = nullptr;
  uint32_t guards = 0;
  // Of the latest signal that was not ours.
  const void* address = nullptr;
  size_t handlers_tried = 0;
  bool is_in_handler = false;
};
constinit thread_local ThreadState this_thread;

// The handlers that ours took the place of, oldest first.
std::array<struct sigaction, 16> displaced;
std::atomic<size_t> displaced_count;

// A handler that was set after ours hands a signal back by raising it again, or by returning to the same
// fault. Then it goes to the next older handler, and in the end to the system.
void pass_on(siginfo_t* info, void* context, bool is_fault) {
  ThreadState& thread = this_thread;
  const bool came_back = is_fault ? info->si_addr == thread.address : thread.is_in_handler;
  if (!came_back) thread.handlers_tried = 0;
  if (is_fault) thread.address = info->si_addr;
  const size_t count = displaced_count;
  const struct sigaction* next =
      thread.handlers_tried < count ? &displaced[count - ++thread.handlers_tried] : nullptr;
  if (next != nullptr && next->sa_handler == SIG_IGN && !is_fault) return;
  if (next == nullptr || next->sa_handler == SIG_DFL || next->sa_handler == SIG_IGN) {
    std::signal(SIGBUS, SIG_DFL);
    if (!is_fault) std::raise(SIGBUS);  // A fault comes again by itself.
    return;
  }
  thread.is_in_handler = true;
  if ((next->sa_flags & SA_SIGINFO) != 0) {
    next->sa_sigaction(SIGBUS, info, context);
  } else {
    next->sa_handler(SIGBUS);
  }
  thread.is_in_handler = false;
}

void on_bus_error(int /*signal*/, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool is_fault = info->si_code > 0 && info->si_code != SI_USER;
  MappedRange* range = this_thread.guarded.load(std::memory_order_relaxed);
  const auto* address = static_cast<const char*>(info->si_addr);
  // A fault that a newer handler has raised again has lost its address.
  const bool is_ours =
      range != nullptr &&
      (is_fault ? address >= range->data && address < range->data + range->size : info->si_pid == getpid());
  if (is_ours) range->has_faulted = true;
  if (!is_ours || !range->replace_with_zeros()) pass_on(info, context, is_fault);
  errno = saved_errno;
}

bool is_our_handler(const struct sigaction& action) { return action.sa_sigaction == on_bus_error; }

}  // namespace

bool MappedRange::replace_with_zeros() const {
  return ::mmap(data, size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

BusErrorGuard::BusErrorGuard(MappedRange& range) : guarded_(this_thread.guarded) {
  if (this_thread.guards++ % kGuardsPerInstall == 0) install_handler();
  guarded_.store(&range, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void BusErrorGuard::install_handler() {
  struct sigaction found{};
  if (::sigaction(SIGBUS, nullptr, &found) != 0 || is_our_handler(found)) return;
  struct sigaction ours{};
  ours.sa_sigaction = on_bus_error;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  // Of threads that get here together, one displaces the program's handler and the others displace ours.
  if (::sigaction(SIGBUS, &ours, &found) != 0 || is_our_handler(found)) return;
  const size_t place = std::min(displaced_count.load(), displaced.size() - 1);
  displaced[place] = found;
  displaced_count = place + 1;
}

}  // namespace tokenloom
