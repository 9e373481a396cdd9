#include <vector>

#include "batching/array_pool.hpp"
#include "batching/encoder_batchers.hpp"
#include "batching/row_labels.hpp"
#include "packing/pad_rule.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// The types of a text's tokens, and of the special tokens that the tokenizer puts around it.
struct TextForm {
  explicit TextForm(const Spec& form)
      : is_pair(form.flag("is_pair")),
        before(form.ids("before_types")),
        between(form.ids("between_types")),
        after(form.ids("after_types")),
        first_type(form.integer("first_type")),
        second_type(form.integer("second_type")) {}

  bool is_pair;
  std::vector<uint32_t> before;
  std::vector<uint32_t> between;
  std::vector<uint32_t> after;
  int64_t first_type;
  int64_t second_type;
};

struct TextLengths {
  uint64_t first = 0;
  uint64_t second = 0;
};

// The longer text loses tokens until the two are equal, and then both do. As in `tokenizers`, an odd token
// stays with the text that was longer, or else with the second.
TextLengths cut_longest_first(TextLengths texts, uint64_t room) {
  if (texts.first + texts.second <= room) return texts;
  const uint64_t shorter = std::min({texts.first, texts.second, room / 2});
  return texts.first > texts.second ? TextLengths{room - shorter, shorter}
                                    : TextLengths{shorter, room - shorter};
}

class TextPairBatcher final : public Batcher {
 public:
  explicit TextPairBatcher(const Spec& spec)
      : inputs_(causal_batcher(spec, spec.count("seq_len"))),
        label_kind_(spec.text("label_kind")),
        ignore_index_(spec.integer("ignore_index")),
        pad_left_(spec.option("layout")->text("side") == "left") {
    for (const Spec& form : spec.options("text_forms")) forms_.emplace_back(form);
  }

  Batch fill(std::span<const Row> rows) const override {
    std::vector<Row> cut(rows.begin(), rows.end());
    std::vector<TextLengths> lengths(rows.size());
    for (size_t row = 0; row < rows.size(); ++row) {
      if (!cut[row].pieces.empty()) lengths[row] = cut_texts(cut[row].pieces[0]);
    }
    Batch batch = inputs_->fill(cut);
    BatchArray& types = *find_array(batch, "labels");  // Its memory is used again.
    types.name = "token_type_ids";
    const size_t width = types.shape[1];
    auto* out = static_cast<int64_t*>(types.data.get());
    std::fill_n(out, rows.size() * width, 0);
    for (size_t row = 0; row < rows.size(); ++row, out += width) {
      if (rows[row].pieces.empty()) continue;
      const Piece& piece = rows[row].pieces[0];
      write_types(forms_[piece.document.source], lengths[row], out + (pad_left_ ? width - piece.length : 0));
    }
    if (label_kind_ == "class") add_row_labels<int64_t>(batch, "labels", rows, ignore_index_);
    if (label_kind_ == "score") add_row_labels<float>(batch, "labels", rows, 0);
    return batch;
  }

 private:
  TextLengths cut_texts(Piece& piece) const {
    const TextForm& form = forms_[piece.document.source];
    const uint64_t all = piece.document.full_length();
    const uint64_t marks = form.before.size() + form.between.size() + form.after.size();
    const uint64_t end = all - form.after.size();
    const uint64_t second = form.is_pair ? piece.document.annotation.second : end;
    if (all < marks || second > end || second < marks - form.after.size())
      throw DataError("a stored document lacks the tokenizer's special tokens: tokenize its records again");
    const TextLengths kept =
        cut_longest_first({all - marks - (end - second), end - second}, piece.length - marks);
    if (piece.length < all) {
      keep_only(piece, {{0, form.before.size() + kept.first},
                        {second - form.between.size(), form.between.size() + kept.second},
                        {end, form.after.size()}});
    }
    return kept;
  }

  static void write_types(const TextForm& form, const TextLengths& texts, int64_t* out) {
    out = std::fill_n(std::ranges::copy(form.before, out).out, texts.first, form.first_type);
    out = std::fill_n(std::ranges::copy(form.between, out).out, texts.second, form.second_type);
    std::ranges::copy(form.after, out);
  }

  const std::shared_ptr<const Batcher> inputs_;
  const std::string label_kind_;  // "class", "score", or empty for none.
  const int64_t ignore_index_;
  const bool pad_left_;
  std::vector<TextForm> forms_;  // For each source.
};

class Seq2SeqBatcher final : public Batcher {
 public:
  explicit Seq2SeqBatcher(const Spec& spec)
      : inputs_(causal_batcher(spec, spec.count("seq_len"))),
        inputs_len_(spec.count("seq_len")),
        targets_rule_(PadRule::of(spec, spec.count("targets_len"))),
        eos_(spec.id("eos")),
        ignore_index_(spec.integer("ignore_index")) {}

  Batch fill(std::span<const Row> rows) const override {
    std::vector<Row> inputs(rows.begin(), rows.end());
    uint64_t longest = 0;
    for (Row& row : inputs) {
      if (row.pieces.empty()) continue;
      Piece& piece = row.pieces[0];
      const uint64_t prompt = piece.document.annotation.second;
      longest = std::max(longest, piece.document.id_count - prompt);
      const uint64_t eos = eos_.has_value();
      piece.length = prompt;
      if (prompt > inputs_len_) keep_only(piece, {{0, inputs_len_ - eos}, {prompt - eos, eos}});
    }
    Batch batch = inputs_->fill(inputs);
    batch.arrays.erase(find_array(batch, "labels"));
    const size_t width = targets_rule_.width(longest);
    int64_t* labels = pool_.add(batch, "labels", rows.size(), width);
    for (const Row& row : rows) {
      const size_t count = row.pieces.empty() ? 0 : copy_targets(row.pieces[0].document, width, labels);
      labels = std::fill_n(labels + count, width - count, ignore_index_);
    }
    return batch;
  }

 private:
  size_t copy_targets(const Document& document, size_t width, int64_t* out) const {
    const size_t count = std::min<uint64_t>(width, document.id_count - document.annotation.second);
    document.copy_tokens(document.annotation.second, count, out);
    if (eos_) out[count - 1] = *eos_;
    return count;
  }

  const std::shared_ptr<const Batcher> inputs_;
  const uint64_t inputs_len_;
  const PadRule targets_rule_;
  const std::optional<TokenId> eos_;
  const int64_t ignore_index_;
  ArrayPool pool_;
};

}  // namespace

void keep_only(Piece& piece, std::initializer_list<Stretch> stretches) {
  Document& document = piece.document;
  std::vector<int64_t> tokens;
  for (const auto& [from, length] : stretches) {
    tokens.resize(tokens.size() + length);
    document.copy_tokens(from, length, tokens.data() + (tokens.size() - length));
  }
  const auto ids = std::make_shared<const std::vector<TokenId>>(tokens.begin(), tokens.end());
  document.storage = ids;
  document.ids = ids->data();
  document.bos = document.eos = std::nullopt;
  document.remove_mask();
  piece.from = document.begin = 0;
  piece.length = document.length = document.id_count = ids->size();
}

std::shared_ptr<const Batcher> text_pair_batcher(const Spec& spec) {
  return std::make_shared<TextPairBatcher>(spec);
}

std::shared_ptr<const Batcher> seq2seq_batcher(const Spec& spec) {
  return std::make_shared<Seq2SeqBatcher>(spec);
}

}  // namespace tokenloom
