#include "base/worker_pool.hpp"

#include <pthread.h>

#include <csignal>

#include "base/interruption.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {

std::thread start_thread(std::function<void()> body, const char* name) {
  return std::thread([body = std::move(body), name] {
#ifdef __APPLE__
    pthread_setname_np(name);
#else
    pthread_setname_np(pthread_self(), name);
#endif
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGALRM, SIGCHLD, SIGUSR1, SIGUSR2}) {
      sigaddset(&signals, signal);
    }
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    body();
  });
}

void WorkerPool::enqueue(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    if (stopped_) throw Cancelled();
    jobs_.push_back(std::move(job));
    if (jobs_.size() > idle_ && threads_.size() < max_threads_) {
      threads_.push_back(start_thread([this] { work(); }, name_));
    }
  }
  wake_.notify_one();
}

void WorkerPool::work() {
  const InterruptionScope interruptible([this] {
    const std::lock_guard lock(mutex_);
    if (stopped_) throw Cancelled();
  });
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    wake_.wait(lock, [this] { return stopped_ || !jobs_.empty(); });
    --idle_;
    if (stopped_) return;
    auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
  }
}

void WorkerPool::stop() {
  std::deque<std::function<void()>> dropped;
  std::vector<std::thread> threads;
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    dropped.swap(jobs_);
    threads.swap(threads_);
  }
  wake_.notify_all();
  dropped.clear();
  for (auto& thread : threads) thread.join();
}

}  // namespace tokenloom
