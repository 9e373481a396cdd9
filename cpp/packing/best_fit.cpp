#include <algorithm>
#include <set>
#include <tuple>

#include "base/random.hpp"
#include "packing/packers.hpp"

namespace tokenloom {
namespace {

// Packs closed groups of documents and carries nothing over, so that a state needs only the group's start.
class BestFit final : public Packer {
 public:
  BestFit(DocumentQueue& queue, const PackerPosition& from, uint64_t width, uint64_t group_rows)
      : queue_(queue), width_(width), group_tokens_(group_rows * width), group_(from.ordinal) {
    if (from.done == 0) return;
    draw_group();
    if (from.done >= bins_.size()) throw StateError("the state is from other data: its packed rows differ");
    for (; emitted_ < from.done; ++emitted_) {
      for (const Part& part : bins_[emitted_]) begun_[part.document] = true;
    }
  }

  bool next(Row& row) override {
    if (bins_.empty()) draw_group();
    if (bins_.empty()) return false;
    for (const Part& part : bins_[emitted_]) {
      row.pieces.push_back({documents_[part.document], part.from, part.length, 0, !begun_[part.document]});
      begun_[part.document] = true;
    }
    if (++emitted_ == bins_.size()) {
      queue_.release(documents_.size());
      documents_.clear();
      bins_.clear();
      emitted_ = 0;
      ++group_;
    }
    return true;
  }

  PackerPosition position() const override { return {0, emitted_, group_}; }

 private:
  void draw_group() {
    std::vector<Part> parts;
    for (uint64_t tokens = 0; tokens < group_tokens_;) {
      std::optional<Document> document = queue_.next();
      if (!document) break;
      for (uint64_t at = 0; at < document->length; at += width_) {
        parts.push_back({documents_.size(), document->begin + at, std::min(width_, document->length - at)});
      }
      tokens += document->length;
      documents_.push_back(std::move(*document));
    }
    begun_.assign(documents_.size(), false);
    bins_ = pack_best_fit(std::move(parts), width_);
    // Packing sorts by length, which must show neither along a row nor from row to row.
    for (Bin& bin : bins_) std::ranges::sort(bin, {}, &Part::document);
    if (queue_.shuffles()) {
      Random(hash_values(queue_.key(), Purpose::kRowOrder, group_)).shuffle(std::span(bins_));
    } else {
      std::ranges::sort(bins_, {}, [](const Bin& bin) { return std::pair(bin[0].document, bin[0].from); });
    }
  }

  DocumentQueue& queue_;
  const uint64_t width_;
  const uint64_t group_tokens_;
  uint64_t group_;
  std::vector<Document> documents_;
  std::vector<bool> begun_;
  std::vector<Bin> bins_;
  uint64_t emitted_ = 0;
};

}  // namespace

std::vector<Bin> pack_best_fit(std::vector<Part> parts, uint64_t width) {
  std::ranges::sort(parts, {}, [width](const Part& part) {
    return std::tuple(width - part.length, part.document, part.from);
  });
  std::vector<Bin> bins;
  std::set<std::pair<uint64_t, size_t>> rooms;
  for (const Part& part : parts) {
    std::pair<uint64_t, size_t> room = {width, bins.size()};
    if (const auto found = rooms.lower_bound({part.length, 0}); found != rooms.end()) {
      room = rooms.extract(found).value();
    } else {
      bins.emplace_back();
    }
    bins[room.second].push_back(part);
    if (room.first > part.length) rooms.emplace(room.first - part.length, room.second);
  }
  return bins;
}

std::unique_ptr<Packer> open_best_fit(DocumentQueue& queue, const PackerPosition& from, uint64_t width,
                                      uint64_t group_rows) {
  return std::make_unique<BestFit>(queue, from, width, group_rows);
}

}  // namespace tokenloom
