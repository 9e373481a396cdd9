#include "documents/rendered_text.hpp"

#include <algorithm>
#include <deque>

#include "documents/words.hpp"

// Tokenizers give no offsets, so the token at a byte is found by tokenizing the text up to that byte. To keep
// that linear, each such excerpt starts at the previous reply's end marker, where tokenizing starts afresh.
namespace tokenloom {
namespace {

class Excerpts {
 public:
  void add(const RenderedText& whole, size_t begin, size_t end) {
    std::vector<ByteRange>& verbatim = ranges_.emplace_back();
    auto words = std::ranges::upper_bound(whole.verbatim, begin, {}, &ByteRange::end);
    for (; words != whole.verbatim.end() && words->begin < end; ++words) {
      verbatim.push_back({std::max(words->begin, begin) - begin, std::min(words->end, end) - begin});
    }
    texts_.push_back({std::string_view(whole.text).substr(begin, end - begin), verbatim});
  }

  // Two for each reply: up to its start, and up to its end.
  void add_replies(const RenderedText& whole, bool from_markers) {
    size_t start = 0;
    for (const Reply& reply : whole.replies) {
      add(whole, start, reply.begin);
      add(whole, start, reply.end);
      if (from_markers && reply.marker < reply.end) start = reply.marker;
    }
  }

  EncodedTexts encode(const Tokenizer& tokenizer, std::span<const TokenId> markers) const {
    EncodedTexts encoded;
    tokenizer.encode_templated(texts_, markers, encoded);
    return encoded;
  }

 private:
  std::deque<std::vector<ByteRange>> ranges_;
  std::vector<TemplatedText> texts_;
};

// Takes the replies' excerpts from row `first` on. Returns false if one that starts at a marker does not
// tokenize as the whole text did.
bool mark_replies(const RenderedText& whole, std::span<const TokenId> ids, const Ragged<TokenId>& excerpts,
                  size_t first, bool from_markers, uint8_t* loss) {
  std::fill_n(loss, ids.size(), 0);
  size_t start = 0;
  for (const Reply& reply : whole.replies) {
    const std::span<const TokenId> rest = ids.subspan(start);
    const size_t begin = shared_ids(excerpts[first++], rest);
    const std::span<const TokenId> through = excerpts[first++];
    size_t end = shared_ids(through, rest);
    const bool has_marker = from_markers && reply.marker < reply.end;
    if (end < through.size()) {
      if (start > 0 || has_marker) return false;
      end = std::min(end + 1, rest.size());
    }
    if (begin < end) std::fill(loss + start + begin, loss + start + end, 1);
    if (has_marker && end > 0) start += end - 1;
  }
  return true;
}

}  // namespace

void encode_rendered(const Tokenizer& tokenizer, std::span<const RenderedText> texts,
                     std::span<const TokenId> markers, EncodedRecords& out) {
  Excerpts wholes;
  Excerpts parts;
  for (const RenderedText& text : texts) {
    wholes.add(text, 0, text.text.size());
    parts.add_replies(text, true);
  }
  EncodedTexts encoded = wholes.encode(tokenizer, markers);
  const Ragged<TokenId> excerpts = parts.encode(tokenizer, markers).ids;
  out.ids = std::move(encoded.ids);
  out.loss.resize(out.ids.values.size());

  size_t first = 0;
  for (size_t i = 0; i < texts.size(); ++i) {
    out.outcomes[i].has_special_text = encoded.has_special_text[i] != 0;
    uint8_t* loss = out.loss.data() + out.ids.offsets[i];
    if (!mark_replies(texts[i], out.ids[i], excerpts, first, true, loss)) {
      Excerpts from_start;
      from_start.add_replies(texts[i], false);
      mark_replies(texts[i], out.ids[i], from_start.encode(tokenizer, markers).ids, 0, false, loss);
    }
    first += 2 * texts[i].replies.size();
  }
}

}  // namespace tokenloom
