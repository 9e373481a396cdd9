#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>

#include "tokenloom/error.hpp"

namespace tokenloom {

// How the engine gets work done by its host (Python) without ever calling it: engine threads post
// requests, and the host's own threads take and answer them.
template <typename Request, typename Response>
class Channel {
 public:
  // A request owns its data, since the host may still hold it after the caller was cancelled.
  struct Call {
    Request request;
    std::optional<Response> response;
    std::exception_ptr error;
  };

  std::shared_ptr<Call> post(Request request) {
    auto call = std::make_shared<Call>(Call{std::move(request), std::nullopt, nullptr});
    const std::lock_guard lock(mutex_);
    if (!closed_) pending_.push_back(call);
    posted_.notify_one();
    return call;
  }

  // Throws what the host failed with, or Cancelled once the channel is closed.
  Response await(Call& call) {
    std::unique_lock lock(mutex_);
    while (!wait_for(lock, call, std::chrono::hours(1))) {
    }
    if (call.error) std::rethrow_exception(call.error);
    if (!call.response) throw Cancelled();
    return std::move(*call.response);
  }

  // Whether await() would now return at once.
  bool wait_for(Call& call, std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    return wait_for(lock, call, patience);
  }

  Response call(Request request) { return await(*post(std::move(request))); }

  // For the host. Waits for a request; null once the channel is closed.
  std::shared_ptr<Call> take() {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return closed_ || !pending_.empty(); });
    if (closed_) return nullptr;
    auto call = std::move(pending_.front());
    pending_.pop_front();
    return call;
  }

  void answer(Call& call, Response response) {
    const std::lock_guard lock(mutex_);
    call.response.emplace(std::move(response));
    wake(call);
  }

  void fail(Call& call, const std::exception_ptr& error) {
    const std::lock_guard lock(mutex_);
    call.error = error;
    wake(call);
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    pending_.clear();
    posted_.notify_all();
    for (const auto& [call, answered] : waiting_) answered->notify_one();
  }

 private:
  // Each caller has its own signal, since dozens may wait at once. Only one thread waits for a call.
  bool wait_for(std::unique_lock<std::mutex>& lock, const Call& call, std::chrono::milliseconds patience) {
    std::condition_variable answered;
    waiting_[&call] = &answered;
    const bool is_over =
        answered.wait_for(lock, patience, [&] { return closed_ || call.response || call.error; });
    waiting_.erase(&call);
    return is_over;
  }

  void wake(const Call& call) {
    if (const auto found = waiting_.find(&call); found != waiting_.end()) found->second->notify_one();
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::unordered_map<const Call*, std::condition_variable*> waiting_;
  std::deque<std::shared_ptr<Call>> pending_;
  bool closed_ = false;
};

}  // namespace tokenloom
