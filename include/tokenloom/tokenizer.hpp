#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "buffer.hpp"
#include "token_id.hpp"

namespace tokenloom {

// What becomes of a special token's spelling inside a text.
enum class SpecialText : uint8_t { kPlain, kMatch };

struct EncodedTexts {
  Ragged<TokenId> ids;
  std::vector<uint8_t> has_special_text;  // Per text: kPlain kept a special token's spelling as text.
};

struct ByteRange {
  size_t begin = 0;
  size_t end = 0;
};

// Text that a template wrote around users' words.
struct TemplatedText {
  std::string_view text;
  std::span<const ByteRange> verbatim;  // The users' words: sorted and disjoint.
};

// Text to bare ids: no BOS or EOS is added. Texts must be valid UTF-8 and need no padding after them.
// Thread-safe, and usable in a forked child: each call borrows a warm cache that no other call is using.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  // Appends one row per text.
  virtual void encode(std::span<const std::string_view> texts, SpecialText special_text,
                      EncodedTexts& out) const = 0;

  // As kMatch, except that special tokens and `markers` (other added tokens that the template uses) stay
  // text wherever they overlap a verbatim range.
  virtual void encode_templated(std::span<const TemplatedText> texts, std::span<const TokenId> markers,
                                EncodedTexts& out) const = 0;

  // Throws DataError for an id that is not in the vocabulary.
  virtual std::string decode(std::span<const TokenId> ids, bool skip_special_tokens) const = 0;

  // The highest id plus one.
  virtual size_t vocab_size() const = 0;
};

// Special tokens to put after a file's own. One that the vocabulary has already keeps its id.
struct TokenAdditions {
  std::vector<std::string> tokens;
  size_t extra_ids = 0;  // Then <extra_id_k> for each k below this, highest first.
};

// Opens a tokenizer.json or a SentencePiece .model. Throws RecipeError if the engine cannot run it alone.
std::shared_ptr<const Tokenizer> open_tokenizer(const std::string& path,
                                                const TokenAdditions& additions = {});

}  // namespace tokenloom
