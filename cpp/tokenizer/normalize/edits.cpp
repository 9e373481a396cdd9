#include "tokenizer/normalize/edits.hpp"

#include <algorithm>
#include <utility>

#include "tokenizer/scan.hpp"
#include "unicode/properties.hpp"

namespace tokenloom {
namespace {

using byte_lanes::at_least;
using byte_lanes::at_most;
using byte_lanes::equal;
using byte_lanes::Lanes;

std::string_view prepend(std::string_view prefix, std::string_view text, Buffer<char>& out) {
  Rewriter rewriter(text, out);
  rewriter.replace(text.data(), text.data(), prefix);
  return rewriter.finish();
}

std::string_view strip(std::string_view text, bool left, bool right) {
  if (left) text.remove_prefix(unicode::skip_spaces(text, 0));
  return right ? text.substr(0, unicode::skip_spaces_back(text, text.size(), 0)) : text;
}

// Marks all white space but a lone space before an ASCII character, and a few bytes that are neither.
Lanes may_be_irregular_space(Lanes bytes, Lanes next) {
  const Lanes control = at_most(bytes, '\r');
  const Lanes crowded = equal(bytes, ' ') & (at_most(next, ' ') | equal(next, 0xC2) | at_least(next, 0xE1));
  const Lanes wide = within(bytes, 0xE1, 0xE3) & (at_most(next, 0x81) | equal(next, 0x9A)) &
                     ~(equal(bytes, 0xE3) & equal(next, 0x81));
  return control | crowded | wide | equal(bytes, 0xC2);
}

}  // namespace

NormalizerPtr make_strip(bool left, bool right) {
  return make_step([=](std::string_view text, Buffer<char>&) { return strip(text, left, right); });
}

NormalizerPtr make_prepend(std::string prefix) {
  return make_step([prefix = std::move(prefix)](std::string_view text, Buffer<char>& out) {
    return prepend(prefix, text, out);
  });
}

NormalizerPtr make_leading_space(std::string_view equivalent) {
  return make_step([other = std::string(equivalent)](std::string_view text, Buffer<char>& out) {
    const bool has_one = text.starts_with(' ') || (!other.empty() && text.starts_with(other));
    return has_one ? text : prepend(" ", text, out);
  });
}

NormalizerPtr make_replace(std::string pattern, std::string replacement) {
  return make_step([pattern = std::move(pattern), replacement = std::move(replacement)](std::string_view text,
                                                                                        Buffer<char>& out) {
    Rewriter rewriter(text, out);
    const char* const end = text.data() + text.size();
    for (const char* at = text.data(); (at = find_literal(at, end, pattern)) != end; at += pattern.size()) {
      rewriter.replace(at, at + pattern.size(), replacement);
    }
    return rewriter.finish();
  });
}

NormalizerPtr make_replace_space_runs(std::string replacement) {
  return make_step([replacement = std::move(replacement)](std::string_view text, Buffer<char>& out) {
    Rewriter rewriter(text, out);
    const char* const end = text.data() + text.size();
    for (const char* at = text.data(); (at = find_literal(at, end, "  ")) != end;) {
      const char* const run_end = std::find_if(at, end, [](char byte) { return byte != ' '; });
      rewriter.replace(at, run_end, replacement);
      at = run_end;
    }
    return rewriter.finish();
  });
}

NormalizerPtr make_join_words() {
  return make_step([](std::string_view padded, Buffer<char>& out) {
    const std::string_view text = strip(padded, true, true);
    Rewriter rewriter(text, out);
    const char* const end = text.data() + text.size();
    for (const char* at = text.data(); (at = find_flagged(at, end, may_be_irregular_space)) != end;) {
      const std::string_view rest(at, end);
      const size_t run = unicode::skip_spaces(rest, 0);
      const std::string_view joint = rest.substr(run).starts_with(kMetaspace) ? "" : " ";
      if (run != 0 && rest.substr(0, run) != joint) rewriter.replace(at, at + run, joint);
      at += std::max<size_t>(run, 1);
    }
    return rewriter.finish();
  });
}

std::string replace_all(std::string_view text, std::string_view pattern, std::string_view replacement) {
  std::string result;
  for (size_t at = 0; (at = text.find(pattern)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(replacement);
    text.remove_prefix(at + pattern.size());
  }
  return result.append(text);
}

}  // namespace tokenloom
