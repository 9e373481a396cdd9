#include "base/random.hpp"
#include "order/stored_document.hpp"
#include "order/streaming/source_stream.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {
namespace {

class StoreStream final : public SourceStream {
 public:
  StoreStream(const Source& source, const StreamOrder& order, const Cursor& from)
      : source_(source), order_(order), size_(source.documents->size()), cursor_(from) {
    begin_pass();
  }

  SourceItem next() override {
    SourceItem item;
    if (!upcoming_) {
      item.ends_pass = true;
      cursor_ = {cursor_.pass + 1, 0, nullptr};
      begin_pass();
    } else {
      item.outcome.status = look_up(source_, *upcoming_, item.document);
      item.document.origin.pass = cursor_.pass;
      if (source_.may_spell_marks && item.outcome.status == RecordOutcome::Status::kDocument) {
        remove_spelled_marks(item.document);
        if (item.document.id_count == 0) item.outcome.status = RecordOutcome::Status::kEmpty;
      }
      ++cursor_.taken;
      look_ahead();
    }
    item.after = cursor_;
    return item;
  }

 private:
  void begin_pass() {
    first_ = order_.first_place(cursor_.pass, size_);
    permutation_ = Permutation(size_, hash_values(order_.key, Purpose::kStoreOrder, cursor_.pass));
    look_ahead();
  }

  // Waiting for a shuffled index entry to come from memory would be a sixth of a rank's work.
  void look_ahead() {
    const uint64_t place = first_ + cursor_.taken * order_.lanes;
    upcoming_ = std::nullopt;
    if (place >= size_) return;
    upcoming_ = order_.shuffle ? permutation_[place] : place;
    if (order_.shuffle) source_.documents->prefetch_document(*upcoming_);
  }

  const Source& source_;
  const StreamOrder order_;
  const uint64_t size_;
  Cursor cursor_;
  uint64_t first_ = 0;
  Permutation permutation_{1, 0};
  std::optional<uint64_t> upcoming_;  // The next document; none at the end of a pass.
};

}  // namespace

std::unique_ptr<SourceStream> open_store_stream(const Source& source, const StreamOrder& order,
                                                const Cursor& from) {
  return std::make_unique<StoreStream>(source, order, from);
}

}  // namespace tokenloom
