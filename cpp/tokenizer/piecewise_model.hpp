#pragma once

#include <memory>

#include "tokenizer/model.hpp"
#include "tokenizer/normalize/normalizer.hpp"
#include "tokenizer/regex/pretokenizer.hpp"

namespace tokenloom {

// Gives `model` each piece as a text of its own, after `preparation`, which may be null.
std::unique_ptr<Model> make_piecewise_model(std::shared_ptr<const regex::Pretokenizer> pretokenizer,
                                            NormalizerPtr preparation, std::unique_ptr<const Model> model);

}  // namespace tokenloom
