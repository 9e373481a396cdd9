#pragma once

#include <span>
#include <string>

#include "tokenizer/load/json_file.hpp"
#include "tokenizer/load/loading.hpp"

// The parts of a tokenizer.json, as the engine runs them. Each throws Unsupported or DataError.
namespace tokenloom {

using Steps = std::span<const Json* const>;

// Throws Unsupported, quoting the step. `part` is "normalizer", "decoder" and so on.
[[noreturn]] void reject_step(const std::string& part, const Json& step);

bool is_text(const Json& value, std::string_view text);
bool is_type(const Json& step, std::string_view type);
bool is_literal_replace(const Json& step, std::string_view pattern, std::string_view content);

struct MetaspaceOptions {
  enum class Scheme : uint8_t { kAlways, kFirst, kNever };

  Scheme scheme;
  bool split;
};
MetaspaceOptions read_metaspace(const std::string& part, const Json& step);

NormalizerChain read_normalizer(Steps steps, const unicode::PropertyTable& table);

// Whether, after these steps, a text that Metaspace would prefix still starts where the raw text did.
bool keeps_text_start(Steps normalizer);

// Sets the normalizer, the preparations and the models, which are chosen together.
void read_encoding_parts(const TokenizerJson& file, Pipeline& pipeline);

DecodeRules read_decoder(const Json& decoder);

}  // namespace tokenloom
