#include "tokenizer/load/json_parts.hpp"
#include "tokenizer/scan.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {

bool is_text(const Json& value, std::string_view text) {
  return value.is_string() && value.as_string() == text;
}

void reject_step(const std::string& part, const Json& step) {
  constexpr size_t kMostBytes = 400;
  std::string quoted = step.dump();
  if (quoted.size() > kMostBytes) {
    size_t size = kMostBytes;
    while (utf8::is_continuation(quoted[size])) --size;
    quoted.replace(size, std::string::npos, "...");
  }
  throw Unsupported("the " + part + " " + quoted);
}

bool is_type(const Json& step, std::string_view type) { return is_text(step["type"], type); }

bool is_literal_replace(const Json& step, std::string_view pattern, std::string_view content) {
  return is_type(step, "Replace") && is_text(step["pattern"]["String"], pattern) &&
         is_text(step["content"], content);
}

MetaspaceOptions read_metaspace(const std::string& part, const Json& step) {
  using Scheme = MetaspaceOptions::Scheme;
  const Json& name = step["prepend_scheme"];
  const Scheme scheme = is_text(name, "first")   ? Scheme::kFirst
                        : is_text(name, "never") ? Scheme::kNever
                                                 : Scheme::kAlways;
  const bool is_known = scheme != Scheme::kAlways || name.is_null() || is_text(name, "always");
  const bool is_consistent = flag_or(step["add_prefix_space"], true) || scheme == Scheme::kNever;
  if (!is_known || !is_consistent || step.at("replacement").as_string() != kMetaspace)
    reject_step(part, step);
  return {scheme, flag_or(step["split"], true)};
}

DecodeRules read_decoder(const Json& decoder) {
  using Style = DecodeRules::Style;
  DecodeRules rules;
  if (decoder.is_null()) return rules;
  const std::vector<const Json*> steps = steps_of(decoder);
  size_t done = 0;
  const auto take = [&](std::string_view type) {
    return done < steps.size() && is_type(*steps[done], type) ? steps[done++] : nullptr;
  };
  if (take("ByteLevel")) {
    rules.style = Style::kByteLevel;
  } else if (const Json* metaspace = take("Metaspace")) {
    rules.style = Style::kMetaspace;
    rules.drops_leading_space =
        read_metaspace("decoder", *metaspace).scheme != MetaspaceOptions::Scheme::kNever;
  } else if (const Json* wordpiece = take("WordPiece")) {
    rules.style = Style::kWordPiece;
    rules.continuation_prefix = wordpiece->at("prefix").as_string();
    rules.cleanup = wordpiece->at("cleanup").as_bool();
  } else {
    rules.style = Style::kJoined;
    while (const Json* replace = take("Replace")) {
      const Json& pattern = replace->at("pattern")["String"];
      // The byte tokens are recognised before the replacements, so those must leave them alone.
      if (!is_text(pattern, kMetaspace)) reject_step("decoder", *replace);
      rules.replacements.emplace_back(pattern.as_string(), replace->at("content").as_string());
    }
    rules.byte_fallback = take("ByteFallback") != nullptr;
    if (const Json* strip = take("Fuse") ? take("Strip") : nullptr) {
      const uint64_t start = strip->at("start").as_count();
      if (!is_text(strip->at("content"), " ") || start > 1 || strip->at("stop").as_count() != 0) {
        reject_step("decoder", *strip);
      }
      rules.drops_leading_space = start == 1;
    }
  }
  if (done < steps.size()) reject_step("decoder", *steps[done]);
  return rules;
}

}  // namespace tokenloom
