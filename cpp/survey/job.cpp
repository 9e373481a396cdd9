#include "survey/job.hpp"

namespace tokenloom {

void JobControl::in_parallel(uint64_t count, bool waits, const std::function<void(uint64_t)>& work) {
  constexpr size_t kWaitingThreads = 16;
  const size_t most_threads = std::max(threads(), waits ? kWaitingThreads : 1);
  std::atomic<uint64_t> next = 0;
  std::once_flag failed;
  std::exception_ptr error;
  const auto take_turns = [&] {
    const InterruptionScope interruption([this] { workers.check_cancelled(); });
    try {
      for (uint64_t number = next++; number < count; number = next++) {
        workers.check_cancelled();
        work(number);
      }
    } catch (...) {
      std::call_once(failed, [&error] { error = std::current_exception(); });
      workers.cancelled = true;
    }
  };
  WorkerPool pool(most_threads, "tl-survey");
  std::vector<std::future<void>> turns;
  while (turns.size() < std::min<uint64_t>(most_threads, count)) turns.push_back(pool.submit(take_turns));
  for (auto& turn : turns) turn.get();
  if (error) std::rethrow_exception(error);
}

}  // namespace tokenloom
