#include "tokenizer/native_tokenizer.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "tokenizer/added_token_splitter.hpp"
#include "tokenizer/lending_pool.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

// One caller's caches and scratch space.
struct Workspace {
  std::unique_ptr<ModelEncoder> encoder;
  std::unique_ptr<ModelEncoder> plain_encoder;
  NormalizerChain::Scratch normalized;
  NormalizerChain::Scratch prepared_first;
  NormalizerChain::Scratch prepared;

  // One huge document should not hold its memory for good.
  void trim() {
    constexpr size_t kKeptBytes = 4 << 20;
    for (NormalizerChain::Scratch* scratch : {&normalized, &prepared_first, &prepared}) {
      for (Buffer<char>& buffer : *scratch) {
        if (buffer.capacity() > kKeptBytes) buffer = {};
      }
    }
  }
};

// A gap between added tokens, before and after normalization. For the first cut both are the whole text.
struct Gap {
  size_t offset;
  std::string_view raw;
  std::string_view normalized;
};

// Keeps a template's tokens as text where they overlap users' words.
class VerbatimGuard {
 public:
  VerbatimGuard(std::span<const ByteRange> verbatim, std::span<const TokenId> markers,
                const NormalizerChain& normalizer)
      : verbatim_(verbatim), markers_(markers), normalizer_(normalizer) {}

  size_t operator()(const AddedToken& token, const Gap& gap, ByteRange found) const {
    if (!token.special && std::ranges::find(markers_, token.id) == markers_.end()) return 0;
    auto range = std::ranges::partition_point(
        verbatim_, [&](const ByteRange& words) { return locate(words.end, gap) <= found.begin; });
    while (range != verbatim_.end() && range->begin == range->end) ++range;
    if (range == verbatim_.end() || locate(range->begin, gap) >= found.end) return 0;
    // What the template wrote right after the words may start a token of its own.
    return std::clamp(locate(range->end, gap), found.begin + 1, found.end);
  }

 private:
  // Where a position in the whole text lies in the normalized gap.
  size_t locate(size_t position, const Gap& gap) const {
    if (position <= gap.offset) return 0;
    size_t size = position - gap.offset;
    if (size >= gap.raw.size()) return gap.normalized.size();
    if (gap.normalized.data() == gap.raw.data()) return std::min(size, gap.normalized.size());
    const auto [known, is_new] = located_.try_emplace(position);
    if (is_new) {
      while (size > 0 && utf8::is_continuation(gap.raw[size])) --size;
      NormalizerChain::Scratch scratch;
      known->second = normalizer_.normalize(gap.raw.substr(0, size), scratch).size();
    }
    return known->second;
  }

  std::span<const ByteRange> verbatim_;
  std::span<const TokenId> markers_;
  const NormalizerChain& normalizer_;
  mutable std::unordered_map<size_t, size_t> located_;
};

class NativeTokenizer final : public Tokenizer {
 public:
  NativeTokenizer(Pipeline pipeline, std::vector<AddedToken> raw, std::vector<AddedToken> normalized,
                  std::span<const AddedToken> respelled)
      : pipeline_(std::move(pipeline)),
        raw_splitter_(std::move(raw)),
        normalized_splitter_(std::move(normalized)),
        decoder_(pipeline_.vocabulary, pipeline_.decode_rules, respelled) {}

  void encode(std::span<const std::string_view> texts, SpecialText special_text,
              EncodedTexts& out) const override {
    const bool is_plain = special_text == SpecialText::kPlain;
    encode_rows(texts.size(), out, [&](size_t row, Workspace& workspace) {
      bool has_special_text = false;
      const auto keep_as_text = [&](const AddedToken& token, const Gap&, ByteRange found) -> size_t {
        if (!is_plain) return token.templates_only ? found.begin + 1 : 0;
        has_special_text |= token.special;
        return token.special ? found.end : 0;
      };
      encode_text(texts[row], keep_as_text, encoder(workspace, is_plain), workspace, out.ids.values);
      return has_special_text;
    });
  }

  void encode_templated(std::span<const TemplatedText> texts, std::span<const TokenId> markers,
                        EncodedTexts& out) const override {
    encode_rows(texts.size(), out, [&](size_t row, Workspace& workspace) {
      const VerbatimGuard guard(texts[row].verbatim, markers, pipeline_.normalizer);
      bool has_special_text = false;
      const auto keep_as_text = [&](const AddedToken& token, const Gap& gap, ByteRange found) {
        const size_t resume = guard(token, gap, found);
        has_special_text |= resume != 0;
        return resume;
      };
      const bool has_words = !texts[row].verbatim.empty();
      encode_text(texts[row].text, keep_as_text, encoder(workspace, has_words), workspace, out.ids.values);
      return has_special_text;
    });
  }

  std::string decode(std::span<const TokenId> ids, bool skip_special_tokens) const override {
    return decoder_.decode(ids, skip_special_tokens);
  }

  size_t vocab_size() const override { return pipeline_.vocabulary->size(); }

 private:
  template <typename EncodeRow>
  void encode_rows(size_t rows, EncodedTexts& out, const EncodeRow& encode_row) const {
    workspaces_.lend([&](Workspace& workspace) {
      for (size_t row = 0; row < rows; ++row) {
        out.has_special_text.push_back(encode_row(row, workspace));
        out.ids.close_row();
      }
      workspace.trim();
    });
  }

  ModelEncoder& encoder(Workspace& workspace, bool is_plain) const {
    is_plain = is_plain && pipeline_.plain_model;
    std::unique_ptr<ModelEncoder>& encoder = is_plain ? workspace.plain_encoder : workspace.encoder;
    if (!encoder) encoder = (is_plain ? pipeline_.plain_model : pipeline_.model)->make_encoder();
    return *encoder;
  }

  template <typename KeepAsText>
  void encode_text(std::string_view text, const KeepAsText& keep_as_text, ModelEncoder& encoder,
                   Workspace& workspace, Buffer<TokenId>& ids) const {
    const auto split = [&](const AddedTokenSplitter& splitter, const Gap& gap, const auto& on_gap) {
      splitter.split(
          gap.normalized,
          [&](const AddedToken& token, ByteRange found) { return keep_as_text(token, gap, found); },
          [&](ByteRange part) {
            on_gap(part.begin, gap.normalized.substr(part.begin, part.end - part.begin));
          },
          [&](TokenId id) { ids.push_back(id); });
    };
    split(raw_splitter_, {0, text, text}, [&](size_t offset, std::string_view raw) {
      const Gap gap{offset, raw, pipeline_.normalizer.normalize(raw, workspace.normalized)};
      split(normalized_splitter_, gap, [&](size_t inner_offset, std::string_view stretch) {
        if (offset + inner_offset == 0) {
          stretch = pipeline_.first_preparation.normalize(stretch, workspace.prepared_first);
        }
        stretch = pipeline_.preparation.normalize(stretch, workspace.prepared);
        if (!stretch.empty()) encoder.encode(stretch, ids);
      });
    });
  }

  Pipeline pipeline_;
  AddedTokenSplitter raw_splitter_;
  AddedTokenSplitter normalized_splitter_;
  Decoder decoder_;
  mutable LendingPool<Workspace> workspaces_;  // After the models, which its encoders refer to.
};

}  // namespace

std::unique_ptr<Tokenizer> make_native_tokenizer(Pipeline pipeline) {
  std::vector<AddedToken> raw;
  std::vector<AddedToken> normalized;
  std::vector<AddedToken> respelled;
  std::set<std::string> spellings;
  NormalizerChain::Scratch scratch;
  for (const AddedToken& token : pipeline.vocabulary->added_tokens()) {
    if (!token.normalized) {
      raw.push_back(token);
      continue;
    }
    std::string& spelling = normalized.emplace_back(token).spelling;
    spelling = pipeline.normalizer.normalize(token.spelling, scratch);
    if (spelling.empty() || !spellings.insert(spelling).second) return nullptr;
    if (spelling != token.spelling) respelled.push_back(normalized.back());
  }
  return std::make_unique<NativeTokenizer>(std::move(pipeline), std::move(raw), std::move(normalized),
                                           respelled);
}

}  // namespace tokenloom
