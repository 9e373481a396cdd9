#pragma once

#include <span>
#include <string>
#include <vector>

#include "tokenizer/literal_finder.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

// What a chat template made of one conversation. Each list of ranges is sorted and disjoint.
struct RenderedText {
  std::string text;
  std::vector<ByteRange> verbatim;  // Where no marker may become a token.
  std::vector<ByteRange> spans;     // Those whose tokens are wanted.
};

// The added tokens that a template writes.
class Markers {
 public:
  explicit Markers(std::span<const std::pair<std::string, TokenId>> tokens);

  std::span<const TokenId> ids() const { return ids_; }
  bool has(TokenId id) const { return id < is_marker_.size() && is_marker_[id] != 0; }
  // Finds their spellings, and gives the id as the value.
  const LiteralFinder& finder() const { return finder_; }

 private:
  std::vector<TokenId> ids_;
  std::vector<uint8_t> is_marker_;
  LiteralFinder finder_;
};

// Tokenizes each text as a whole, and turns its `spans` from bytes into the places of the tokens that hold
// any of those bytes. Two spans may then share a token.
EncodedTexts encode_rendered(const Tokenizer& tokenizer, std::span<RenderedText> texts,
                             const Markers& markers);

}  // namespace tokenloom
