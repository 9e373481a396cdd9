#pragma once

#include "tokenizer/load/json_parts.hpp"
#include "tokenizer/regex/pretokenizer.hpp"

// The pre-tokenizers that cut a text. The Unsupported that these throw names only the cause.
namespace tokenloom {

// For steps that do nothing else.
std::shared_ptr<const regex::Pretokenizer> compile_splits(Steps steps, const unicode::PropertyTable& table);

// Whether it is certain that no piece holds a space.
bool removes_spaces(Steps steps);

bool has_byte_level(Steps steps);
// For steps among which is a ByteLevel. A tuned scanner takes them if there is one, and else they are
// compiled.
ByteSplitting read_byte_level_splits(Steps steps, const unicode::PropertyTable& table,
                                     NormalizerChain& preparation);

}  // namespace tokenloom
