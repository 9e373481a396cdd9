#include "tokenizer/hosted_tokenizer.hpp"

#include <unistd.h>

namespace tokenloom {
namespace {

using Job = TokenizerRequest::Job;

class HostedTokenizer final : public Tokenizer {
 public:
  HostedTokenizer(std::shared_ptr<TokenizerChannel> channel, std::shared_ptr<const Vocabulary> vocabulary)
      : channel_(std::move(channel)), vocabulary_(std::move(vocabulary)) {}

  void encode(std::span<const std::string_view> texts, SpecialText special_text,
              EncodedTexts& out) const override {
    TokenizerRequest request;
    request.job = special_text == SpecialText::kPlain ? Job::kPlain : Job::kMatch;
    for (const std::string_view text : texts) request.texts.emplace_back(text);
    append_rows(std::move(request), out);
  }

  void encode_templated(std::span<const TemplatedText> texts, std::span<const TokenId> markers,
                        EncodedTexts& out) const override {
    TokenizerRequest request{Job::kTemplated, {}, {}, {markers.begin(), markers.end()}};
    for (const auto& [text, verbatim] : texts) {
      request.texts.emplace_back(text);
      request.verbatim.emplace_back(verbatim.begin(), verbatim.end());
    }
    append_rows(std::move(request), out);
  }

  std::string decode(std::span<const TokenId> ids, bool skip_special_tokens) const override {
    vocabulary_->check_ids(ids);
    const Job job = skip_special_tokens ? Job::kDecodeWithoutSpecial : Job::kDecode;
    return call({job, {}, {}, {ids.begin(), ids.end()}}).text;
  }

  size_t vocab_size() const override { return vocabulary_->size(); }

 private:
  TokenizerResponse call(TokenizerRequest request) const {
    // No thread of the child would ever answer.
    if (getpid() != creator_)
      throw Error("this tokenizer was opened before a fork; open it again in the child");
    return channel_->call(std::move(request));
  }

  void append_rows(TokenizerRequest request, EncodedTexts& out) const {
    const size_t rows = request.texts.size();
    TokenizerResponse response;
    try {
      response = call(std::move(request));
    } catch (const DataError& error) {
      throw RefusedText(error.what());
    }
    if (response.rows.size() != rows || response.has_special_text.size() != rows) {
      throw Error("the reference tokenizer did not return one row for each text");
    }
    for (size_t row = 0; row < rows; ++row) {
      out.ids.values.append(response.rows[row]);
      out.ids.close_row();
      out.has_special_text.push_back(response.has_special_text[row]);
    }
  }

  std::shared_ptr<TokenizerChannel> channel_;
  std::shared_ptr<const Vocabulary> vocabulary_;
  pid_t creator_ = getpid();
};

}  // namespace

std::unique_ptr<Tokenizer> make_hosted_tokenizer(std::shared_ptr<TokenizerChannel> channel,
                                                 std::shared_ptr<const Vocabulary> vocabulary) {
  return std::make_unique<HostedTokenizer>(std::move(channel), std::move(vocabulary));
}

}  // namespace tokenloom
