#pragma once

#include <initializer_list>

#include "batching/batcher.hpp"

// Batches for models with an encoder. Each starts from the causal batch of its inputs, so it has the same
// widths, padding and optional keys.
namespace tokenloom {

// Masks some of the tokens in the batches of `inputs`, and makes those the labels.
std::shared_ptr<const Batcher> mlm_batcher(const Spec& spec, std::shared_ptr<const Batcher> inputs);
// One text or two in the tokenizer's own form, with `token_type_ids` and a label for each row.
std::shared_ptr<const Batcher> text_pair_batcher(const Spec& spec);
// A document's first part is the input, and its second the labels.
std::shared_ptr<const Batcher> seq2seq_batcher(const Spec& spec);

struct Stretch {
  uint64_t from;
  uint64_t length;
};

// Makes the piece a whole document of just these tokens. A layout cuts a document at its end, and this is
// how a batcher takes the same number of tokens from elsewhere.
void keep_only(Piece& piece, std::initializer_list<Stretch> stretches);

// The batch's end if it has no array of this name.
inline auto find_array(Batch& batch, std::string_view name) {
  return std::ranges::find(batch.arrays, name, &BatchArray::name);
}

}  // namespace tokenloom
