#include "prepare/batch_stream.hpp"

#include <algorithm>

namespace tokenloom {
namespace {

// Lengths are looked up first, a window at a time, so that batches can be bounded by their tokens.
constexpr uint64_t kWindowDocuments = 4096;
constexpr uint64_t kBatchTokens = uint64_t{1} << 18;

}  // namespace

BatchStream::BatchStream(std::shared_ptr<const BatchReader> reader, DocumentOrder order, uint64_t begin,
                         uint64_t end, Framing framing, size_t threads)
    : reader_(std::move(reader)),
      order_(std::move(order)),
      framing_(std::move(framing)),
      next_position_(begin),
      end_(end),
      pool_(threads) {}

void BatchStream::find_ahead() {
  while (next_position_ < end_ && found_.size() <= pool_.max_threads()) {
    const uint64_t begin = next_position_;
    const uint64_t end = next_position_ = std::min(end_, begin + kWindowDocuments);
    found_.push_back(
        pool_.submit([this, begin, end] { return reader_->find(order_.documents(begin, end)); }));
  }
}

void BatchStream::read_ahead() {
  while (!places_.empty() && batches_.size() < 2 * pool_.max_threads() + 2) {
    std::vector<Place> places;
    for (uint64_t tokens = 0; tokens < kBatchTokens && !places_.empty(); places_.pop_front()) {
      tokens += places.emplace_back(places_.front()).length();
    }
    batches_.push_back(
        pool_.submit([this, places = std::move(places)] { return reader_->read(places, framing_); }));
  }
}

std::shared_ptr<DocumentBatch> BatchStream::take(std::chrono::milliseconds timeout) {
  while (true) {
    find_ahead();
    read_ahead();
    if (!places_.empty() || found_.empty()) break;
    const auto patience = batches_.empty() ? timeout : std::chrono::milliseconds(0);
    if (found_.front().wait_for(patience) != std::future_status::ready) break;
    const std::vector<Place> places = found_.front().get();
    found_.pop_front();
    places_.assign(places.begin(), places.end());
  }
  if (batches_.empty() || batches_.front().wait_for(timeout) != std::future_status::ready) return nullptr;
  auto batch = std::make_shared<DocumentBatch>(batches_.front().get());
  batches_.pop_front();
  return batch;
}

}  // namespace tokenloom
