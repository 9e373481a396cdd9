#include "order/streaming/length_groups.hpp"

#include <map>

#include "base/hash.hpp"
#include "order/mixture/length_order.hpp"

namespace tokenloom {
namespace {

constexpr uint64_t kMostPoolTokens = 1 << 24;

// Tells when every source in a pool has begun another pass. The pool ends there, since sorting would put a
// document beside its own repeat.
class PassWatch {
 public:
  bool ends_before(const Document& document) {
    const auto [first, is_new] = first_pass_.emplace(document.source, document.origin.pass);
    unfinished_ += is_new;
    if (document.origin.pass <= first->second) return false;
    first->second = UINT64_MAX;
    return --unfinished_ == 0;
  }

 private:
  std::map<uint32_t, uint64_t> first_pass_;
  size_t unfinished_ = 0;
};

// Takes closed pools of rows from the layout's own packer. It stands between that and the documents, which it
// holds until their pool's last row is out, so that a state needs only the pool's start.
class LengthGroups final : public Packer, private DocumentQueue {
 public:
  LengthGroups(const OrderSetup& setup, uint64_t lane, DocumentQueue& documents, const PackerPosition& from)
      : rule_(setup.layout.pad_rule()),
        order_{rule_.group, setup.mix.shuffle ? hash_values(setup.mix.seed, setup.round) : 0,
               setup.mix.lanes},
        lane_(lane),
        documents_(documents),
        position_(from),
        packer_(setup.layout.open(*this, from)) {
    if (from.pool_start > 0) look_ahead();  // As the pool before it did.
    if (from.pool_done == 0) return;
    draw_pool();
    if (from.pool_done >= pool_.size())
      throw StateError("the state is from other data: its grouped rows differ");
  }

  bool next(Row& row) override {
    if (pool_.empty()) draw_pool();
    if (pool_.empty()) return false;
    row = std::move(pool_[arranged_[position_.pool_done++]]);
    if (position_.pool_done == pool_.size()) {
      documents_.release(used_by_pool_);
      used_ -= used_by_pool_;
      after_pool_.pool_start = position_.pool_start + pool_.size();
      position_ = after_pool_;
      pool_.clear();
    }
    return true;
  }

  PackerPosition position() const override { return position_; }

 private:
  std::optional<Document> next() override { return documents_.next(); }
  void release(size_t count) override { used_ += count; }
  uint64_t key() const override { return documents_.key(); }
  bool shuffles() const override { return documents_.shuffles(); }

  bool look_ahead() { return !ahead_.pieces.empty() || packer_->next(ahead_); }

  void draw_pool() {
    PassWatch passes;
    std::vector<uint64_t> lengths;
    for (uint64_t tokens = 0;
         look_ahead() && !is_full(tokens) && !passes.ends_before(ahead_.pieces[0].document);) {
      tokens += ahead_.tokens();
      lengths.push_back(sort_key(ahead_));
      pool_.push_back(std::exchange(ahead_, {}));
      after_pool_ = packer_->position();
      used_by_pool_ = used_;
    }
    arranged_ = order_.arrange(lengths, position_.pool_start * order_.step + lane_);
  }

  bool is_full(uint64_t tokens) const {
    return pool_.size() >= (tokens < kMostPoolTokens ? order_.usual_rows() : order_.least_rows());
  }

  // Rows of one length go by what else they hold: their targets, or the shorter side of a pair.
  uint64_t sort_key(const Row& row) const { return (rule_.extent(row).length << 32) + row.tokens(); }

  const PadRule rule_;
  const LengthOrder order_;
  const uint64_t lane_;
  DocumentQueue& documents_;
  PackerPosition position_;
  PackerPosition after_pool_;
  size_t used_ = 0;  // Documents that the packer has released, and this has not.
  size_t used_by_pool_ = 0;
  std::vector<Row> pool_;
  std::vector<uint32_t> arranged_;
  Row ahead_;  // The next pool's first row.
  const std::unique_ptr<Packer> packer_;
};

}  // namespace

std::unique_ptr<Packer> open_length_groups(const OrderSetup& setup, uint64_t lane, DocumentQueue& documents,
                                           const PackerPosition& from) {
  return std::make_unique<LengthGroups>(setup, lane, documents, from);
}

}  // namespace tokenloom
