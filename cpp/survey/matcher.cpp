#include "survey/matcher.hpp"

#include <cstring>

namespace tokenloom {
namespace {

class LiteralMatcher final : public Matcher {
 public:
  explicit LiteralMatcher(std::vector<std::string> spellings) : spellings_(std::move(spellings)) {}

  std::optional<ByteRange> find(std::string_view text) const override {
    for (const std::string& spelling : spellings_) {
      if (text.size() < spelling.size()) continue;
      if (const void* found = memmem(text.data(), text.size(), spelling.data(), spelling.size())) {
        const auto begin = static_cast<size_t>(static_cast<const char*>(found) - text.data());
        return ByteRange{begin, begin + spelling.size()};
      }
    }
    return std::nullopt;
  }

 private:
  std::vector<std::string> spellings_;
};

class SiftingTokenizer final : public Tokenizer {
 public:
  SiftingTokenizer(std::shared_ptr<const Tokenizer> tokenizer, std::shared_ptr<const Matcher> matcher)
      : tokenizer_(std::move(tokenizer)), matcher_(std::move(matcher)) {}

  void encode(std::span<const std::string_view> texts, SpecialText special_text,
              EncodedTexts& out) const override {
    for (const std::string_view& text : texts) {
      if (matcher_->find(text)) {
        tokenizer_->encode({&text, 1}, special_text, out);
      } else {
        out.ids.close_row();
        out.has_special_text.push_back(0);
      }
    }
  }

  void encode_templated(std::span<const TemplatedText> texts, std::span<const TokenId> markers,
                        EncodedTexts& out) const override {
    tokenizer_->encode_templated(texts, markers, out);
  }
  std::string decode(std::span<const TokenId> ids, bool skip_special_tokens) const override {
    return tokenizer_->decode(ids, skip_special_tokens);
  }
  size_t vocab_size() const override { return tokenizer_->vocab_size(); }

 private:
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::shared_ptr<const Matcher> matcher_;
};

}  // namespace

std::shared_ptr<const Matcher> literal_matcher(std::vector<std::string> spellings) {
  return std::make_shared<LiteralMatcher>(std::move(spellings));
}

std::shared_ptr<const Tokenizer> sifting_tokenizer(std::shared_ptr<const Tokenizer> tokenizer,
                                                   std::shared_ptr<const Matcher> matcher) {
  return std::make_shared<SiftingTokenizer>(std::move(tokenizer), std::move(matcher));
}

}  // namespace tokenloom
