#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace tokenloom {

// Starts jobs in the order given. Threads start on demand, up to the limit.
class WorkerPool {
 public:
  explicit WorkerPool(size_t max_threads, const char* name = "tokenloom")
      : max_threads_(max_threads), name_(name) {}
  ~WorkerPool() { stop(); }

  size_t max_threads() const { return max_threads_; }

  // The future carries the result or the exception. Dropping it does not wait for the job.
  template <typename Job>
  auto submit(Job job) -> std::future<decltype(job())> {
    auto task = std::make_shared<std::packaged_task<decltype(job())()>>(std::move(job));
    auto result = task->get_future();
    enqueue([task] { (*task)(); });
    return result;
  }

  // Waits for running jobs and drops the rest, whose futures then throw std::future_error.
  // Later calls of submit() throw Cancelled.
  void stop();

 private:
  void enqueue(std::function<void()> job);
  void work();

  const size_t max_threads_;
  const char* const name_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  bool stopped_ = false;
};

// Starts a thread that leaves signals to the application's own threads. Profilers show `name`, a literal of
// at most 15 characters.
std::thread start_thread(std::function<void()> body, const char* name = "tokenloom");

}  // namespace tokenloom
