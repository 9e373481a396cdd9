#include "rows/layouts.hpp"

namespace tokenloom {
namespace {

class Single final : public Layout {
 public:
  explicit Single(Mixer& mixer) : mixer_(mixer) {}

  bool next(Row& row) override {
    const std::optional<Document> document = mixer_.next();
    if (!document) return false;
    row.pieces.push_back({*document, document->begin, document->length, 0, true});
    mixer_.release(1);
    return true;
  }

  LayoutPosition position() const override { return {}; }

 private:
  Mixer& mixer_;
};

}  // namespace

std::unique_ptr<Layout> open_single(Mixer& mixer) { return std::make_unique<Single>(mixer); }

}  // namespace tokenloom
