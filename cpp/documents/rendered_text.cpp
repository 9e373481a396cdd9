#include "documents/rendered_text.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "documents/words.hpp"

// Tokenizers give no offsets. But a marker is one token, so the text's n-th marker is the ids' n-th, and
// tokenizing starts afresh at it. A byte elsewhere is placed by tokenizing the excerpt from the marker
// before.
namespace tokenloom {
namespace {

constexpr size_t kNoExcerpt = ~size_t{0};

struct Landmark {
  size_t begin = 0;
  size_t end = 0;
  size_t token = 0;
};

// The start of the text, and its markers. None of those if text and ids disagree, as a normalizer may cause.
void find_landmarks(const RenderedText& whole, std::span<const TokenId> ids, const Markers& markers,
                    std::vector<Landmark>& out) {
  out.assign(1, {});
  size_t token = 0, from = 0;
  const auto next_marker = [&] {
    while (token < ids.size() && !markers.has(ids[token])) ++token;
    return token < ids.size();
  };
  for (size_t i = 0; i <= whole.verbatim.size(); ++i) {
    const ByteRange words = i < whole.verbatim.size() ? whole.verbatim[i] : ByteRange{whole.text.size(), 0};
    const std::string_view text = std::string_view(whole.text).substr(0, words.begin);
    while (const auto found = markers.finder().find(text, from)) {
      from = found.end;
      if (!next_marker() || ids[token] != found.value) return out.resize(1);
      out.push_back({found.begin, found.end, token++});
    }
    from = words.end;
  }
  if (next_marker()) out.resize(1);
}

class Excerpts {
 public:
  // Returns its row.
  size_t add(const RenderedText& whole, size_t begin, size_t end) {
    const std::string_view text = std::string_view(whole.text).substr(begin, end - begin);
    auto words = std::ranges::upper_bound(whole.verbatim, begin, {}, &ByteRange::end);
    if (words == whole.verbatim.end() || words->begin >= end) {  // Most often a header, and the same one.
      if (last_plain_ != kNoExcerpt && texts_[last_plain_].text == text) return last_plain_;
      const auto [known, is_new] = plain_rows_.try_emplace(text, texts_.size());
      if (is_new) texts_.push_back({text, {}});
      return last_plain_ = known->second;
    }
    std::vector<ByteRange>& verbatim = ranges_.emplace_back();
    for (; words != whole.verbatim.end() && words->begin < end; ++words) {
      verbatim.push_back({std::max(words->begin, begin) - begin, std::min(words->end, end) - begin});
    }
    texts_.push_back({text, verbatim});
    return texts_.size() - 1;
  }

  Ragged<TokenId> encode(const Tokenizer& tokenizer, const Markers& markers) const {
    EncodedTexts encoded;
    if (!texts_.empty()) tokenizer.encode_templated(texts_, markers.ids(), encoded);
    return std::move(encoded.ids);
  }

 private:
  std::deque<std::vector<ByteRange>> ranges_;
  std::vector<TemplatedText> texts_;
  std::unordered_map<std::string_view, size_t> plain_rows_;
  size_t last_plain_ = kNoExcerpt;
};

// An edge of a span that lies an excerpt past the token in `*place`.
struct PendingEdge {
  size_t* place;
  std::span<const TokenId> rest;  // The ids from that token on.
  size_t excerpt;
  bool is_end;
};

}  // namespace

Markers::Markers(std::span<const std::pair<std::string, TokenId>> tokens) {
  std::vector<ByteTrie::Entry> literals;
  for (const auto& [spelling, id] : tokens) {
    literals.push_back({spelling, id});
    ids_.push_back(id);
    is_marker_.resize(std::max<size_t>(is_marker_.size(), id + 1));
    is_marker_[id] = 1;
  }
  finder_ = LiteralFinder(std::move(literals));
}

EncodedTexts encode_rendered(const Tokenizer& tokenizer, std::span<RenderedText> texts,
                             const Markers& markers) {
  std::vector<TemplatedText> wholes;
  wholes.reserve(texts.size());
  for (const RenderedText& text : texts) wholes.push_back({text.text, text.verbatim});
  EncodedTexts encoded;
  tokenizer.encode_templated(wholes, markers.ids(), encoded);

  Excerpts excerpts;
  std::vector<PendingEdge> pending;
  std::vector<Landmark> landmarks;
  for (size_t row = 0; row < texts.size(); ++row) {
    RenderedText& text = texts[row];
    const std::span<const TokenId> ids = encoded.ids[row];
    if (!text.spans.empty()) find_landmarks(text, ids, markers, landmarks);
    auto landmark = landmarks.begin();
    const auto place = [&](size_t& edge, bool is_end) {
      const size_t byte = edge;
      while (landmark + 1 != landmarks.end() && landmark[1].begin <= byte) ++landmark;
      edge = landmark->token;
      if (byte == text.text.size()) {
        edge = ids.size();
      } else if (byte == landmark->end || byte == landmark->begin) {
        edge += byte > landmark->begin;
      } else {
        pending.push_back({&edge, ids.subspan(edge), excerpts.add(text, landmark->begin, byte), is_end});
      }
    };
    for (ByteRange& span : text.spans) {
      place(span.begin, false);
      place(span.end, true);
    }
  }
  const Ragged<TokenId> rows = excerpts.encode(tokenizer, markers);
  for (const auto& [place, rest, excerpt, is_end] : pending) {
    const size_t shared = shared_ids(rows[excerpt], rest);
    *place += std::min(shared + (is_end && shared < rows[excerpt].size()), rest.size());
  }
  return encoded;
}

}  // namespace tokenloom
