#include "order/streaming/shaped_stream.hpp"

#include <deque>

#include "base/random.hpp"

namespace tokenloom {
namespace {

bool is_document(const SourceItem& item) {
  return !item.ends_pass && item.outcome.status == RecordOutcome::Status::kDocument;
}

class ShapedStream : public SourceStream {
 public:
  ShapedStream(std::unique_ptr<SourceStream> stream, const Shaper& shaper, uint64_t kept)
      : stream_(std::move(stream)), shaper_(shaper), kept_(kept) {}

  void start() override { stream_->start(); }
  void verify() override { stream_->verify(); }

  SourceItem next() override {
    SourceItem item = stream_->next();
    shaper_.apply(item, kept_);
    return item;
  }

 protected:
  const std::unique_ptr<SourceStream> stream_;
  const Shaper shaper_;
  uint64_t kept_;
};

// A document's key depends on how many before it were kept, which is known only once they are shaped. So a
// batch starts on the guess that the batches before it drop nothing. Once that proves wrong, they go one at a
// time.
class StreamShapedAhead final : public ShapedStream {
 public:
  StreamShapedAhead(std::unique_ptr<SourceStream> stream, const Shaper& shaper, uint64_t kept,
                    const ReadAhead& ahead, Workers& workers)
      : ShapedStream(std::move(stream), shaper, kept),
        workers_(workers),
        depth_(ahead.chunks),
        batch_tokens_(ahead.buffer_bytes / 64) {}

  SourceItem next() override {
    while (taken_ == current_.items.size()) {
      if (current_.error) std::rethrow_exception(current_.error);
      take_batch();
    }
    return std::move(current_.items[taken_++]);
  }

 private:
  struct Items {
    std::vector<SourceItem> items;
    std::exception_ptr error;  // It follows the items, so that running ahead never shows.
    uint64_t kept = 0;         // The source's count after them.
  };
  struct Pending {
    std::shared_ptr<const Items> unshaped;  // Its `kept` is how many documents it holds.
    std::future<Items> shaped;
  };

  static Items shape(Items batch, const Shaper& shaper, uint64_t kept) {
    for (size_t i = 0; i < batch.items.size(); ++i) {
      try {
        shaper.apply(batch.items[i], kept);
      } catch (...) {
        batch.error = std::current_exception();
        batch.items.resize(i);
      }
    }
    batch.kept = kept;
    return batch;
  }

  // The next pass is not read before it is asked for, and nothing is read after an error.
  bool may_draw_ahead() const { return !at_stop_ && stream_->has_next_at_hand(); }

  void draw_batch() {
    constexpr size_t kMostItems = 1024;
    const auto batch = std::make_shared<Items>();
    try {
      uint64_t tokens = 0;
      do {
        const SourceItem& item = batch->items.emplace_back(stream_->next());
        at_stop_ = item.ends_pass;
        batch->kept += is_document(item);
        tokens += item.document.id_count;
      } while (tokens < batch_tokens_ && batch->items.size() < kMostItems && may_draw_ahead());
    } catch (...) {
      batch->error = std::current_exception();
      at_stop_ = true;
    }
    pending_.push_back({batch, {}});
  }

  void submit() {
    while (pending_.size() < depth_ && may_draw_ahead()) draw_batch();
    uint64_t kept = kept_;
    for (size_t i = 0; i < std::min(depth_, pending_.size()); ++i) {
      Pending& batch = pending_[i];
      if (!batch.shaped.valid()) {
        batch.shaped = workers_.encoding.submit(
            [unshaped = batch.unshaped, shaper = shaper_, kept] { return shape(*unshaped, shaper, kept); });
      }
      kept += batch.unshaped->kept;
    }
  }

  void take_batch() {
    if (pending_.empty()) draw_batch();
    submit();
    const uint64_t guess = kept_ + pending_.front().unshaped->kept;
    current_ = pending_.front().shaped.get();
    pending_.pop_front();
    taken_ = 0;
    kept_ = current_.kept;
    if (kept_ != guess) {
      depth_ = 1;
      for (Pending& batch : pending_) batch.shaped = {};
    }
    submit();
  }

  Workers& workers_;
  size_t depth_;
  const uint64_t batch_tokens_;
  std::deque<Pending> pending_;
  bool at_stop_ = false;
  Items current_;
  size_t taken_ = 0;
};

}  // namespace

void Shaper::apply(SourceItem& item, uint64_t& kept) const {
  if (!is_document(item)) return;
  Document& document = item.document;
  document.source = source;
  document.key = hash_values(lane_key, Purpose::kDocument, source_key, kept);
  if (transform) transform->apply(document);
  item.dropped = !fit->apply(document);
  kept += !item.dropped;
}

std::unique_ptr<SourceStream> shape_stream(std::unique_ptr<SourceStream> stream, const Shaper& shaper,
                                           uint64_t kept, const ReadAhead& ahead, Workers& workers) {
  if (shaper.transform && shaper.transform->is_costly(shaper.source)) {
    return std::make_unique<StreamShapedAhead>(std::move(stream), shaper, kept, ahead, workers);
  }
  return std::make_unique<ShapedStream>(std::move(stream), shaper, kept);
}

}  // namespace tokenloom
