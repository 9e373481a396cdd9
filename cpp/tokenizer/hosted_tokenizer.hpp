#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/channel.hpp"
#include "tokenizer/vocabulary.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

// One call of a Tokenizer's methods, for the host to carry out.
struct TokenizerRequest {
  enum class Job : uint8_t { kPlain, kMatch, kTemplated, kDecode, kDecodeWithoutSpecial };

  Job job = Job::kMatch;
  std::vector<std::string> texts;
  std::vector<std::vector<ByteRange>> verbatim;  // For kTemplated.
  std::vector<TokenId> ids;                      // The markers, or the ids to decode.
};

struct TokenizerResponse {
  std::vector<std::vector<TokenId>> rows;
  std::vector<bool> has_special_text;
  std::string text;
};

using TokenizerChannel = Channel<TokenizerRequest, TokenizerResponse>;

// A tokenizer whose work the host does, with the reference library. It works only in the process that serves
// the channel.
std::unique_ptr<Tokenizer> make_hosted_tokenizer(std::shared_ptr<TokenizerChannel> channel,
                                                 std::shared_ptr<const Vocabulary> vocabulary);

}  // namespace tokenloom
