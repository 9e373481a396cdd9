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
  BestFit(DocumentQueue& queue, const PackerPosition& from, uint64_t width, uint64_t group_rows,
          const SegmentRule& rule)
      : queue_(queue), width_(width), rule_(rule), group_tokens_(group_rows * width), group_(from.ordinal) {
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
    bins_ = pack_best_fit(std::move(parts), width_, rule_);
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
  const SegmentRule rule_;
  const uint64_t group_tokens_;
  uint64_t group_;
  std::vector<Document> documents_;
  std::vector<bool> begun_;
  std::vector<Bin> bins_;
  uint64_t emitted_ = 0;
};

// A part that fills the row takes no padding, though `width` may count a place that is only a target.
uint64_t room_taken(const Part& part, uint64_t width, const SegmentRule& rule) {
  return std::min(width, rule.padded(part.length));
}

// With `spread_over` rows to begin with, each part goes to the emptiest row instead of the fullest.
std::vector<Bin> fill_bins(const std::vector<Part>& parts, uint64_t width, const SegmentRule& rule,
                           size_t spread_over) {
  std::vector<Bin> bins(spread_over);
  std::set<std::pair<uint64_t, size_t>> rooms;
  for (size_t bin = 0; bin < spread_over; ++bin) rooms.emplace(width, bin);
  for (const Part& part : parts) {
    const uint64_t size = room_taken(part, width, rule);
    std::pair<uint64_t, size_t> room = {width, bins.size()};
    if (const auto found = rooms.lower_bound({size, 0}); found != rooms.end()) {
      room = rooms.extract(spread_over > 0 ? std::prev(rooms.end()) : found).value();
    } else {
      bins.emplace_back();
    }
    bins[room.second].push_back(part);
    if (room.first > size && bins[room.second].size() < rule.most)
      rooms.emplace(room.first - size, room.second);
  }
  return bins;
}

}  // namespace

std::vector<Bin> pack_best_fit(std::vector<Part> parts, uint64_t width, const SegmentRule& rule) {
  std::ranges::sort(parts, {}, [width](const Part& part) {
    return std::tuple(width - part.length, part.document, part.from);
  });
  std::vector<Bin> bins = fill_bins(parts, width, rule, 0);
  if (std::ranges::none_of(bins, [&rule](const Bin& bin) { return bin.size() == rule.most; })) return bins;

  // The short parts came last, and have rows to themselves that they cannot fill. So search for the fewest
  // rows over which all parts can be spread, which puts short ones beside long ones.
  for (size_t least = (parts.size() - 1) / rule.most + 1; least < bins.size();) {
    const size_t count = (least + bins.size()) / 2;
    std::vector<Bin> spread = fill_bins(parts, width, rule, count);
    if (spread.size() > count) least = count + 1;
    if (spread.size() < bins.size()) bins = std::move(spread);
  }
  return bins;
}

std::unique_ptr<Packer> open_best_fit(DocumentQueue& queue, const PackerPosition& from, uint64_t width,
                                      uint64_t group_rows, const SegmentRule& rule) {
  return std::make_unique<BestFit>(queue, from, width, group_rows, rule);
}

}  // namespace tokenloom
