#include <algorithm>

#include "base/random.hpp"
#include "documents/transform.hpp"
#include "documents/words.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using Ids = std::vector<TokenId>;

struct FimOptions {
  FimOptions(const Spec& spec, const Spec& objective, const Spec& found)
      : rate(objective.number("rate")),
        spm_rate(objective.number("spm_rate")),
        by_characters(found.flag("by_characters")),
        sources(found.flags("sources")),
        sentinels(found.ids("sentinels")),
        sentinels_in_text(found.flag("sentinels_in_text")),
        lead(found.text("lead")),
        bos(spec.id("bos")),
        eos(spec.id("eos")),
        special_text(spec.text("special_text") == "match" ? SpecialText::kMatch : SpecialText::kPlain) {}

  double rate;
  double spm_rate;  // The share of rearranged documents that put the suffix first.
  bool by_characters;
  std::vector<bool> sources;  // Whether it applies to each source.
  Ids sentinels;              // Before the prefix, the suffix and the middle, and perhaps after the middle.
  bool sentinels_in_text;     // They are not special, so tokenizing a document may have made some.
  // For a tokenizer that puts a space before a text: the middle and the suffix are tokenized after this.
  std::string lead;
  // These stay outermost where a document's ids hold them.
  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
  SpecialText special_text;
};

struct Parts {
  std::span<const TokenId> prefix;
  std::span<const TokenId> middle;
  std::span<const TokenId> suffix;
};

// Two places from 0 to `size`, in order. Any part may be empty, as it may be in an editor.
std::pair<size_t, size_t> draw_cuts(Random& random, size_t size) {
  const size_t first = random.below(size + 1);
  const size_t second = random.below(size + 1);
  return {std::min(first, second), std::max(first, second)};
}

void replace_ids(Document& document, Ids ids) {
  const auto storage = std::make_shared<const Ids>(std::move(ids));
  document.ids = storage->data();
  document.id_count = storage->size();
  document.storage = storage;
}

class FillInTheMiddle final : public DocumentTransform {
 public:
  FillInTheMiddle(std::shared_ptr<const Tokenizer> tokenizer, FimOptions options)
      : tokenizer_(std::move(tokenizer)), options_(std::move(options)) {}

  bool is_costly(uint32_t source) const override { return options_.sources[source]; }

  Growth growth(uint32_t source) const override {
    return options_.sources[source] ? Growth{options_.sentinels.size(), options_.rate} : Growth{};
  }

  void apply(Document& document) const override {
    if (!options_.sources[document.source] || document.is_masked()) return;
    Random random(hash_values(document.key, Purpose::kFim));
    const bool chosen = random.unit() < options_.rate;
    if (!chosen && !options_.sentinels_in_text) return;

    detach_marks(document, options_.bos, options_.eos);
    Ids ids = document.bare_ids();
    if (options_.sentinels_in_text && std::ranges::find_first_of(ids, options_.sentinels) != ids.end()) {
      const std::string text = tokenizer_->decode(ids, false);
      const EncodedTexts respelled = encode({text});
      ids.assign(respelled.ids[0].begin(), respelled.ids[0].end());
    }
    replace_ids(document, chosen ? rearrange(ids, random) : std::move(ids));
  }

 private:
  EncodedTexts encode(std::initializer_list<std::string_view> texts) const {
    return encode_words(*tokenizer_, {texts.begin(), texts.size()}, options_.special_text,
                        options_.sentinels);
  }

  Ids rearrange(std::span<const TokenId> ids, Random& random) const {
    const bool suffix_first = random.unit() < options_.spm_rate;
    if (options_.by_characters) {
      EncodedTexts encoded;
      if (const auto parts = cut_text(tokenizer_->decode(ids, false), random, encoded)) {
        return join(*parts, suffix_first);
      }
    }
    const auto [begin, end] = draw_cuts(random, ids.size());
    return join({ids.first(begin), ids.subspan(begin, end - begin), ids.subspan(end)}, suffix_first);
  }

  // The parts lie in `encoded`. Nothing if a part merged with the lead.
  std::optional<Parts> cut_text(std::string_view text, Random& random, EncodedTexts& encoded) const {
    const auto continuing = static_cast<size_t>(std::ranges::count_if(text, utf8::is_continuation));
    const auto [first, second] = draw_cuts(random, text.size() - continuing);
    const size_t begin = utf8::skip_characters(text, 0, first);
    const size_t end = utf8::skip_characters(text, begin, second - first);
    const auto led = [&](size_t from, size_t to) {
      return options_.lead + std::string(text.substr(from, to - from));
    };
    encoded = encode({text.substr(0, begin), led(begin, end), led(end, text.size()), options_.lead});
    const Ragged<TokenId>& ids = encoded.ids;
    const size_t lead = ids[3].size();
    if (shared_ids(ids[3], ids[1]) < lead || shared_ids(ids[3], ids[2]) < lead) return std::nullopt;
    return Parts{ids[0], ids[1].subspan(lead), ids[2].subspan(lead)};
  }

  // With the suffix first, the sentinels keep their order, so that it is the other form with an empty prefix.
  Ids join(const Parts& parts, bool suffix_first) const {
    Ids ids;
    ids.reserve(parts.prefix.size() + parts.middle.size() + parts.suffix.size() + options_.sentinels.size());
    const auto append = [&ids](std::span<const TokenId> part) {
      ids.insert(ids.end(), part.begin(), part.end());
    };
    ids.push_back(options_.sentinels[0]);
    if (!suffix_first) append(parts.prefix);
    ids.push_back(options_.sentinels[1]);
    append(parts.suffix);
    ids.push_back(options_.sentinels[2]);
    if (suffix_first) append(parts.prefix);
    append(parts.middle);
    append(std::span(options_.sentinels).subspan(3));
    return ids;
  }

  const std::shared_ptr<const Tokenizer> tokenizer_;
  const FimOptions options_;
};

}  // namespace

std::shared_ptr<const DocumentTransform> fill_in_the_middle(const Spec& spec,
                                                            std::shared_ptr<const Tokenizer> tokenizer) {
  return std::make_shared<FillInTheMiddle>(std::move(tokenizer),
                                           FimOptions(spec, *spec.option("objective"), *spec.option("fim")));
}

}  // namespace tokenloom
