#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tokenloom/document.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

struct FimOptions {
  double rate = 0.5;
  double spm_rate = 0.5;  // The share of rearranged documents that put the suffix first.
  bool by_characters = true;
  std::vector<bool> sources;  // Whether it applies to each of the mixer's sources.

  TokenId prefix = 0;
  TokenId suffix = 0;
  TokenId middle = 0;
  std::optional<TokenId> end;  // Follows the middle.

  // These stay outermost where a document's ids hold them.
  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
  SpecialText special_text = SpecialText::kPlain;
  bool sentinels_in_text = false;  // They are not special, so tokenizing a document may have made some.
  // For a tokenizer that puts a space before a text: the middle and the suffix are tokenized after this.
  std::string lead;
};

// Fill in the middle: cuts a document in three at random, and moves the middle part to the end.
std::shared_ptr<const DocumentTransform> fill_in_the_middle(std::shared_ptr<const Tokenizer> tokenizer,
                                                            FimOptions options);

}  // namespace tokenloom
