#include <algorithm>
#include <bit>

#include "base/random.hpp"
#include "order/indexed/index_table.hpp"
#include "order/indexed/length_pools.hpp"
#include "order/indexed/selection.hpp"
#include "order/indexed/source_rows.hpp"
#include "packing/packers.hpp"

namespace tokenloom {
namespace {

bool fit_document(const RowSetup& setup, Document& document, ReadCounts& counts) {
  document.source = setup.number;
  return fit_document(setup.fit, document, counts);
}

// A pass is one permutation. Its rows depend on seq_len only where that drops a masked document.
class SingleRows final : public SourceRows {
 public:
  SingleRows(const RowSetup& setup, Workers& workers)
      : setup_(setup),
        selection_(setup.source, 0, workers,
                   setup.source.is_masked && setup.fit.overflow >= Fit::Overflow::kTruncate ? &setup_.fit
                                                                                            : nullptr) {
    if (setup.length_group == 0) return;
    const LengthOrder order = {setup.length_group, setup.shuffle ? setup.key : 0};
    pools_.emplace(order, selection_.documents(),
                   [this](uint64_t pass, uint64_t row) { return uncut_length(drawn(pass, row)); });
  }

  uint64_t rows(const PassPlace& /*place*/) const override { return selection_.documents(); }
  Restart restart_at(const PassPlace& place) const override { return {0, place.row}; }

  RowAddress locate(const PassPlace& place) override {
    return {place.pass, drawn(place.pass, pools_ ? pools_->row_at(place.pass, place.row) : place.row)};
  }

  std::vector<uint64_t> rows_holding(uint64_t document, uint64_t pass) override {
    const uint64_t number = selection_.extent_of(document).number;
    if (number == selection_.documents()) return {};
    const uint64_t row = setup_.shuffle ? order_of(pass).index_of(number) : number;
    return {pools_ ? pools_->place_of(pass, row) : row};
  }

  void plan(const RowAddress& address, Row& row, ReadCounts& counts) const override {
    Document document;
    if (!selection_.nth(address.unit, document, counts)) return;
    document.key = hash_values(setup_.key, Purpose::kDocument, address.pass, address.unit);
    if (fit_document(setup_, document, counts))
      row.pieces.push_back({document, document.begin, document.length, 0, true});
  }

 private:
  Permutation order_of(uint64_t pass) const {
    return {selection_.documents(), hash_values(setup_.key, Purpose::kStoreOrder, pass)};
  }

  uint64_t drawn(uint64_t pass, uint64_t row) const { return setup_.shuffle ? order_of(pass)[row] : row; }

  // Uncut, so that the order does not depend on seq_len.
  uint64_t uncut_length(uint64_t number) const {
    Document document;
    ReadCounts uncounted;
    selection_.nth(number, document, uncounted);
    return document.full_width();
  }

  const RowSetup setup_;
  const Selection selection_;
  std::optional<LengthPools> pools_;
};

// A row costs the packing of its group, so groups are small. The table has each group's number of rows.
// Blocks of groups, which hold about kBlockTokens whatever seq_len is, lie in stripes as the tokens of
// WindowRows do.
class PackedRows final : public SourceRows {
 public:
  PackedRows(const RowSetup& setup, Workers& workers) : setup_(setup), size_(setup.source.documents->size()) {
    constexpr uint64_t kGroupRows = 32;
    const uint64_t mean = setup.source.documents->token_count() / std::max<uint64_t>(1, size_) + 1;
    const uint64_t block = std::bit_floor(std::max<uint64_t>(1, kBlockTokens / mean));
    group_size_ =
        std::min(block, std::bit_ceil(std::max<uint64_t>(64, kGroupRows * setup.shape.width / mean)));
    groups_per_block_ = block / group_size_;
    blocks_ = (size_ + block - 1) / block;
    sweeps_ = setup.shuffle ? (blocks_ + kBlocksPerSweep - 1) / kBlocksPerSweep : blocks_;

    const Fit& fit = setup.fit;
    const bool is_exempt = !fit.exempt.empty() && fit.exempt[setup.number];
    const auto measure = [this](uint64_t first, uint64_t /*end*/, std::span<uint64_t> rows) {
      ReadCounts uncounted;
      rows[0] += pack(first / group_size_, uncounted).rows();
    };
    uint64_t key = hash_values(selection_key(setup.source), fit.limit, fit.overflow, is_exempt);
    if (const SegmentRule& rule = setup.shape.segments; rule.is_set())
      key = hash_values(key, rule.multiple, rule.most);
    rows_before_ = std::move(index_table(setup.source, {key, group_size_, 1, measure}, workers)[0]);
  }

  uint64_t rows(const PassPlace& place) const override {
    return place.first_sweep == 0 ? rows_before_.back() : sweep_starts(place).back();
  }

  Restart restart_at(const PassPlace& place) const override {
    const std::vector<uint64_t> starts = sweep_starts(place);
    const size_t sweep = last_at_most(starts, place.row);
    return {place.first_sweep + sweep, place.row - starts[sweep]};
  }

  RowAddress locate(const PassPlace& place) override {
    enter_pass(place);
    const size_t later = last_at_most(sweep_starts_, place.row);
    enter_sweep(place.first_sweep + later);
    uint64_t row = place.row - sweep_starts_[later];
    if (setup_.shuffle) row = sweep_order()[row];
    const size_t stripe = last_at_most(block_starts_, row);
    row += rows_before_block(block_of(pass_, sweep_, stripe)) - block_starts_[stripe];
    const size_t group = last_at_most(rows_before_, row);
    return {place.pass, group, row - rows_before_[group]};
  }

  std::vector<uint64_t> rows_holding(uint64_t document, uint64_t pass) override {
    const uint64_t group = document / group_size_;
    const uint64_t block = group / groups_per_block_;
    const uint64_t turned = (block + blocks_ - block_of(pass, 0, 0)) % blocks_;
    enter_pass({pass});
    enter_sweep(turned % sweeps_);
    const uint64_t first = block_starts_[turned / sweeps_] + rows_before_[group] - rows_before_block(block);
    ReadCounts uncounted;
    std::vector<uint64_t> rows = pack(group, uncounted).rows_holding(document);
    for (uint64_t& row : rows)
      row = sweep_starts_[sweep_] + (setup_.shuffle ? sweep_order().index_of(first + row) : first + row);
    return rows;
  }

  void plan(const RowAddress& address, Row& row, ReadCounts& counts) const override {
    ReadCounts uncounted;
    const bool counts_group = address.part == 0;
    Packing packing = pack(address.unit, counts_group ? counts : uncounted);
    // Groups that give no row are counted with the one before them.
    const size_t groups = rows_before_.size() - 1;
    for (size_t next = address.unit + 1;
         counts_group && rows_before_[next % groups + 1] == rows_before_[next % groups]; ++next) {
      pack(next % groups, counts);
    }
    for (const Part& part : packing.row(address.part, setup_.shape.width)) {
      Document document;
      look_up_kept(setup_.source, part.document, document, uncounted);
      fit_document(setup_, document, uncounted);
      row.pieces.push_back({std::move(document), part.from, part.length, 0, part.from == 0});
    }
  }

 private:
  // A long document's whole rows are counted, not listed.
  struct Packing {
    std::vector<std::pair<uint64_t, uint64_t>> whole_rows;  // Of a document.
    std::vector<Bin> bins;

    uint64_t rows() const {
      uint64_t total = bins.size();
      for (const auto& [document, count] : whole_rows) total += count;
      return total;
    }

    Bin row(uint64_t number, uint64_t width) {
      for (const auto& [document, count] : whole_rows) {
        if (number < count) return {{document, number * width, width}};
        number -= count;
      }
      if (number >= bins.size()) throw DataError("a store's index has changed since its rows were counted");
      std::ranges::sort(bins[number], {}, &Part::document);
      return std::move(bins[number]);
    }

    std::vector<uint64_t> rows_holding(uint64_t wanted) const {
      std::vector<uint64_t> found;
      uint64_t number = 0;
      for (const auto& [document, count] : whole_rows) {
        for (uint64_t i = 0; document == wanted && i < count; ++i) found.push_back(number + i);
        number += count;
      }
      for (const Bin& bin : bins) {
        if (std::ranges::count(bin, wanted, &Part::document) > 0) found.push_back(number);
        ++number;
      }
      return found;
    }
  };

  void enter_pass(const PassPlace& place) {
    if (!sweep_starts_.empty() && place.pass == pass_) return;
    pass_ = place.pass;
    sweep_starts_ = sweep_starts(place);
    block_starts_.clear();
  }

  void enter_sweep(uint64_t sweep) {
    if (!block_starts_.empty() && sweep == sweep_) return;
    sweep_ = sweep;
    block_starts_ = block_starts(pass_, sweep_);
  }

  Permutation sweep_order() const {
    return {block_starts_.back(), hash_values(setup_.key, Purpose::kRowOrder, pass_, sweep_)};
  }

  Packing pack(uint64_t group, ReadCounts& counts) const {
    const uint64_t width = setup_.shape.width;
    const uint64_t first = group * group_size_;
    const uint64_t end = std::min(size_, first + group_size_);
    setup_.source.documents->fetch_index(first, end - first);
    Packing packing;
    std::vector<Part> parts;
    for (uint64_t index = first; index < end; ++index) {
      Document document;
      if (!look_up_kept(setup_.source, index, document, counts) || !fit_document(setup_, document, counts))
        continue;
      const uint64_t rest = document.length % width;
      if (document.length >= width) packing.whole_rows.emplace_back(index, document.length / width);
      if (rest > 0) parts.push_back({index, document.length - rest, rest});
    }
    packing.bins = pack_best_fit(std::move(parts), width, setup_.shape.segments);
    return packing;
  }

  uint64_t block_of(uint64_t pass, uint64_t sweep, uint64_t stripe) const {
    const uint64_t turn =
        setup_.shuffle ? Random(hash_values(setup_.key, Purpose::kStoreOrder, pass)).below(blocks_) : 0;
    return (stripe * sweeps_ + sweep + turn) % blocks_;
  }

  uint64_t rows_before_block(uint64_t block) const {
    return rows_before_[std::min<uint64_t>(block * groups_per_block_, rows_before_.size() - 1)];
  }

  // The rows before each block of a sweep, and then its total.
  std::vector<uint64_t> block_starts(uint64_t pass, uint64_t sweep) const {
    std::vector<uint64_t> starts = {0};
    for (uint64_t stripe = 0; stripe * sweeps_ + sweep < blocks_; ++stripe) {
      const uint64_t block = block_of(pass, sweep, stripe);
      starts.push_back(starts.back() + rows_before_block(block + 1) - rows_before_block(block));
    }
    return starts;
  }

  // The same for the sweeps of a pass, from its first.
  std::vector<uint64_t> sweep_starts(const PassPlace& place) const {
    std::vector<uint64_t> starts = {0};
    for (uint64_t sweep = place.first_sweep; sweep < sweeps_; ++sweep)
      starts.push_back(starts.back() + block_starts(place.pass, sweep).back());
    return starts;
  }

  const RowSetup setup_;
  const uint64_t size_;
  uint64_t group_size_;
  uint64_t groups_per_block_;
  uint64_t blocks_;
  uint64_t sweeps_;
  std::vector<uint64_t> rows_before_;  // For each group.

  // Of the last row that was located.
  uint64_t pass_ = 0;
  uint64_t sweep_ = 0;
  std::vector<uint64_t> sweep_starts_;
  std::vector<uint64_t> block_starts_;
};

}  // namespace

std::unique_ptr<SourceRows> single_rows(const RowSetup& setup, Workers& workers) {
  return std::make_unique<SingleRows>(setup, workers);
}

std::unique_ptr<SourceRows> packed_rows(const RowSetup& setup, Workers& workers) {
  return std::make_unique<PackedRows>(setup, workers);
}

}  // namespace tokenloom
