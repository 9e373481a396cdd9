#pragma once

#include <memory>

#include "json/spec.hpp"
#include "order/row_source.hpp"
#include "tokenloom/loader.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

// The options that a Spec stands for, but for the sources and the round. Only `fim` needs the tokenizer.
LoaderOptions loader_options(const Spec& spec, std::shared_ptr<const Tokenizer> tokenizer);

OrderSetup order_setup(const LoaderOptions& options, Workers& workers);

// Throws RecipeError if they cannot work.
void check_options(const LoaderOptions& options);

}  // namespace tokenloom
