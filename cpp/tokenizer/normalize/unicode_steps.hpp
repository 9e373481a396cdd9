#pragma once

#include "tokenizer/normalize/normalizer.hpp"
#include "unicode/normalization.hpp"
#include "unicode/properties.hpp"

// The steps that follow Unicode's tables.
namespace tokenloom {

NormalizerPtr make_unicode_form(unicode::Form form, const unicode::PropertyTable& table);

NormalizerPtr make_lowercase(const unicode::PropertyTable& table);

// Removes the characters with a property that no ASCII character has.
NormalizerPtr make_removal(unicode::Property property, const unicode::PropertyTable& table);

// The first half of BertNormalizer. `clean` removes controls and turns white space into spaces, and
// `pad_ideographs` puts a space on each side of a Chinese character.
NormalizerPtr make_bert_cleaning(bool clean, bool pad_ideographs, const unicode::PropertyTable& table);

}  // namespace tokenloom
