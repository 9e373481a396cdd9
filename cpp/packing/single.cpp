#include "packing/packers.hpp"

namespace tokenloom {
namespace {

class Single final : public Packer {
 public:
  explicit Single(DocumentQueue& queue) : queue_(queue) {}

  bool next(Row& row) override {
    const std::optional<Document> document = queue_.next();
    if (!document) return false;
    row.pieces.push_back({*document, document->begin, document->length, 0, true});
    queue_.release(1);
    return true;
  }

  PackerPosition position() const override { return {}; }

 private:
  DocumentQueue& queue_;
};

}  // namespace

std::unique_ptr<Packer> open_single(DocumentQueue& queue) { return std::make_unique<Single>(queue); }

}  // namespace tokenloom
