#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "loader/options.hpp"
#include "order/indexed/indexed_order.hpp"
#include "order/mixture/row_mixture.hpp"
#include "store/token_documents.hpp"
#include "tokenloom/causal_rows.hpp"

namespace tokenloom {
namespace {

TEST(RowMixture, EachPeriodHoldsItsQuotasAndCountsAgreeWithDraws) {
  Random random(1);
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<uint64_t> quotas(1 + random.below(9));
    for (uint64_t& quota : quotas) quota = random.below(1 + random.below(60));
    ++quotas[0];
    const RowMixture mixture(quotas, trial);
    std::vector<uint64_t> counts(quotas.size());
    for (uint64_t row = 0; row < 3 * mixture.period(); ++row) {
      ASSERT_EQ(mixture.counts_before(row), counts);
      if (row == mixture.period()) {
        ASSERT_EQ(counts, quotas);
      }
      const RowMixture::Draw draw = mixture.at(row);
      ASSERT_EQ(draw.earlier, counts[draw.source]++);
    }
  }
}

// Billions of tokens, all 0, in documents of one length.
class Uniform final : public TokenDocuments {
 public:
  static constexpr uint64_t kSize = 35'000;
  static constexpr uint64_t kLength = 100'003;

  explicit Uniform(bool is_remote) : is_remote_(is_remote) {}

  uint64_t size() const override { return kSize; }
  uint64_t token_count() const override { return kSize * kLength; }
  size_t id_bytes() const override { return 2; }
  StoredDocument document(uint64_t index) const override { return {{index, 0, index * kLength}, kLength, 0}; }
  uint64_t text_hash(uint64_t index) const override { return index; }
  std::string locate(uint64_t /*index*/) const override { return ""; }
  bool is_remote() const override { return is_remote_; }

 private:
  void view_ids(IdPlace /*from*/, uint64_t /*count*/, BytesVisitor /*visit*/) const override { FAIL(); }

  bool is_remote_;
};

using Spans = std::vector<std::pair<uint64_t, uint64_t>>;

// Plans up to `count` rows from `position`, which it moves, and adds their stretches of the source to
// `spans`.
void plan_rows(const CausalOptions& rows, uint64_t count, Position& position, Spans& spans, bool is_remote) {
  LoaderOptions options;
  options.sources.emplace_back().documents = std::make_shared<Uniform>(is_remote);
  options.mix.indexed = true;
  options.format = causal_rows(rows);
  Workers workers(2, 0);
  const auto order = open_indexed_order(order_setup(options, workers), position.order.get(), true);
  for (Row row; count > 0 && order->plan(position.row, 1, {&row, 1}) == 1; --count, ++position.row) {
    ASSERT_LE(row.tokens(), rows.seq_len);
    for (const Piece& piece : row.pieces) {
      const uint64_t begin = piece.document.origin.line * Uniform::kLength + piece.from;
      spans.emplace_back(begin, begin + piece.length);
    }
  }
  position.order = order->save();
  position = Position::from_json(position.to_json());
  position.order = position.order->after_change();
}

// Returns how many tokens came again.
uint64_t expect_covered(Spans spans) {
  std::ranges::sort(spans);
  uint64_t reach = 0;
  uint64_t total = 0;
  for (const auto& [begin, end] : spans) {
    if (begin > reach) break;
    reach = std::max(reach, end);
    total += end - begin;
  }
  EXPECT_EQ(reach, Uniform::kSize * Uniform::kLength);
  return total - reach;
}

TEST(IndexedOrder, APassOfSeveralSweepsIsWholeAcrossChangesOfWidth) {
  for (const auto arrangement : {CausalOptions::Arrangement::kConcat, CausalOptions::Arrangement::kBestFit}) {
    CausalOptions rows;
    rows.arrangement = arrangement;
    rows.seq_len = 300'007;
    Position position;
    Spans spans;
    plan_rows(rows, UINT64_MAX, position, spans, true);
    EXPECT_EQ(expect_covered(spans), 0);
    const uint64_t whole_pass = position.row;

    position = {};
    spans = {};
    plan_rows(rows, whole_pass / 2, position, spans, false);
    // The first rows come from all over the source.
    std::vector<bool> seen(50);
    for (const auto& [begin, end] : std::span(spans).first(3000))
      seen[begin / Uniform::kLength * 50 / Uniform::kSize] = true;
    EXPECT_EQ(std::ranges::count(seen, false), 0);
    for (const uint64_t count : {whole_pass / 4, UINT64_MAX}) {
      rows.seq_len += 150'000;
      plan_rows(rows, count, position, spans, false);
    }
    EXPECT_LT(expect_covered(spans), uint64_t{2} * 1'300'000'000);
  }
}

}  // namespace
}  // namespace tokenloom
