#pragma once

#include "tokenizer/load/json_file.hpp"

namespace tokenloom {

// Rewrites the steps of a file that `tokenizers` 1 saved ("version": "2.0") as the first format has them. A
// PrefixSpace becomes the first pre-tokenizer. So does whatever has no such form, to be refused there.
void rewrite_as_first_format(TokenizerJson& file);

}  // namespace tokenloom
