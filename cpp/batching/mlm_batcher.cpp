#include <string>
#include <vector>

#include "base/random.hpp"
#include "batching/array_pool.hpp"
#include "batching/encoder_batchers.hpp"

namespace tokenloom {
namespace {

// What the Spec says of each id. Unless words are masked whole, every ordinary token starts one.
enum Role : char { kSpecial = 's', kStartsWord = 'w', kContinuesWord = 'c' };

bool is_cut(const Piece& piece) { return piece.document.length < piece.document.full_length(); }

class MlmBatcher final : public Batcher {
 public:
  MlmBatcher(const Spec& spec, std::shared_ptr<const Batcher> inputs)
      : inputs_(std::move(inputs)),
        roles_(spec.text("token_roles")),
        rate_(spec.option("objective")->number("rate")),
        mask_(*spec.id("mask")),
        bos_(spec.id("bos")),
        eos_(spec.id("eos")),
        ignore_index_(spec.integer("ignore_index")),
        cuts_(!spec.has("text_forms")) {
    for (TokenId id = 0; id < roles_.size(); ++id) {
      if (roles_[id] != kSpecial) ordinary_.push_back(id);
    }
  }

  Batch fill(std::span<const Row> rows) const override {
    const auto has_cut = [](const Row& row) { return std::ranges::any_of(row.pieces, is_cut); };
    Batch batch =
        cuts_ && std::ranges::any_of(rows, has_cut) ? inputs_->fill(with_marks(rows)) : inputs_->fill(rows);
    const size_t width = batch.arrays[0].shape[1];
    if (find_array(batch, "labels") == batch.arrays.end()) pool_.add(batch, "labels", rows.size(), width);
    auto* ids = static_cast<int64_t*>(find_array(batch, "input_ids")->data.get());
    auto* labels = static_cast<int64_t*>(find_array(batch, "labels")->data.get());
    const int64_t* is_real =
        batch[find_array(batch, "segment_ids") == batch.arrays.end() ? "attention_mask" : "segment_ids"];
    std::fill_n(labels, rows.size() * width, ignore_index_);
    std::vector<uint32_t> words(width);
    for (size_t row = 0; row < rows.size(); ++row) {
      if (rows[row].pieces.empty()) continue;
      const Piece& first = rows[row].pieces[0];
      Random random(hash_values(first.document.key, Purpose::kDenoise, first.from));
      const size_t at = row * width;
      mask_row({ids + at, width}, is_real + at, labels + at, words, random);
    }
    return batch;
  }

 private:
  // A document that was cut keeps its BOS and EOS, in place of the tokens at the ends of the cut.
  std::vector<Row> with_marks(std::span<const Row> rows) const {
    std::vector<Row> marked(rows.begin(), rows.end());
    for (Row& row : marked) {
      for (Piece& piece : row.pieces) {
        if (!is_cut(piece)) continue;
        Document& document = piece.document;
        document.remove_mask();
        detach_marks(document, bos_, eos_);
        const uint64_t bos = document.bos.has_value();
        const uint64_t eos = document.eos.has_value();
        keep_only(
            piece,
            {{0, bos}, {piece.from + bos, piece.length - bos - eos}, {document.full_length() - 1, eos}});
      }
    }
    return marked;
  }

  char role_of(int64_t id, int64_t is_real) const {
    return is_real != 0 && static_cast<uint64_t>(id) < roles_.size() ? roles_[id] : char{kSpecial};
  }

  // A row has its share of words chosen, rounded up or down at random. That keeps the rate exact, and unlike
  // a draw for each word it leaves only the shortest rows with no label.
  void mask_row(std::span<int64_t> ids, const int64_t* is_real, int64_t* labels, std::span<uint32_t> words,
                Random& random) const {
    size_t count = 0;
    char before = kSpecial;
    for (uint32_t at = 0; at < ids.size(); ++at) {
      const char role = role_of(ids[at], is_real[at]);
      words[count] = at;
      count += role == kStartsWord || (role == kContinuesWord && before == kSpecial);
      before = role;
    }
    const auto chosen =
        std::min(count, static_cast<size_t>(static_cast<double>(count) * rate_ + random.unit()));
    for (size_t i = 0; i < chosen; ++i) {
      std::swap(words[i], words[i + random.below(count - i)]);
      size_t at = words[i];
      // The next word may have been replaced already, and then its id says nothing of where this one ends.
      do {
        labels[at] = ids[at];
        ids[at] = replacement(ids[at], random);
        ++at;
      } while (at < ids.size() && role_of(ids[at], is_real[at]) == kContinuesWord &&
               labels[at] == ignore_index_);
    }
  }

  int64_t replacement(int64_t id, Random& random) const {
    const uint64_t tenth = random.below(10);
    if (tenth < 8) return mask_;
    return tenth == 8 ? ordinary_[random.below(ordinary_.size())] : id;
  }

  const std::shared_ptr<const Batcher> inputs_;
  const std::string roles_;
  const double rate_;
  const TokenId mask_;
  const std::optional<TokenId> bos_;
  const std::optional<TokenId> eos_;
  const int64_t ignore_index_;
  const bool cuts_;  // Pairs of texts are cut by their own batcher.
  std::vector<TokenId> ordinary_;
  ArrayPool pool_;
};

}  // namespace

std::shared_ptr<const Batcher> mlm_batcher(const Spec& spec, std::shared_ptr<const Batcher> inputs) {
  return std::make_shared<MlmBatcher>(spec, std::move(inputs));
}

}  // namespace tokenloom
