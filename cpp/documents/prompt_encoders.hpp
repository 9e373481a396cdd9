#pragma once

#include <memory>
#include <optional>

#include "documents/field_format.hpp"
#include "tokenloom/encoder.hpp"
#include "tokenloom/holdout.hpp"
#include "tokenloom/tokenizer.hpp"

// The templates whose records hold one prompt and one reply.
namespace tokenloom {

struct PromptOptions {
  FieldNames prompt;
  FieldNames reply;
  FieldNames label;           // Where it is false, the reply is not to be imitated.
  FieldFormat prompt_format;  // Each stands for that field, unless it is empty.
  FieldFormat reply_format;
  IgnoredFields ignored;
  bool loss_on_prompt = false;
  SpecialText special_text = SpecialText::kPlain;
  Holdout holdout;
  bool holds_out_by_prompt = false;
};

struct InstructionOptions {
  FieldNames input;  // Joined to the prompt with a space, unless it is empty or absent.
  std::optional<TokenId> user;
  std::optional<TokenId> assistant;
};

// The user's marker, the prompt's ids, the assistant's marker and the reply's ids.
std::shared_ptr<const RecordEncoder> instruction_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                         PromptOptions options,
                                                         InstructionOptions instruction);

// The ids of the prompt and the reply as one text. A token that holds any of the reply is trained on.
std::shared_ptr<const RecordEncoder> completion_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                        PromptOptions options);

// The prompt and the reply tokenized apart, each with its own marks. The reply is the document's second part.
std::shared_ptr<const RecordEncoder> seq2seq_encoder(std::shared_ptr<const Tokenizer> tokenizer,
                                                     PromptOptions options, std::optional<TokenId> bos,
                                                     std::optional<TokenId> eos);

}  // namespace tokenloom
