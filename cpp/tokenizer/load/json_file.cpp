#include "tokenizer/load/json_file.hpp"

#include <charconv>
#include <cmath>
#include <limits>

#include "json/json_scanner.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8_check.hpp"

namespace tokenloom {
namespace {

// Reads a number as the reference's JSON library does: its digits as an integer, then one multiplication or
// division. That is one bit off the nearest double for a quarter of T5's scores, and such bits decide ties.
double parse_score(std::string_view spelling) {
  const bool is_negative = spelling.starts_with('-');
  const size_t exponent_at = std::min(spelling.find_first_of("eE"), spelling.size());
  uint64_t digits = 0;
  int64_t exponent = 0;
  bool in_fraction = false;
  bool is_full = false;
  for (const char byte : spelling.substr(is_negative, exponent_at - is_negative)) {
    if (byte == '.') {
      in_fraction = true;
      continue;
    }
    if (byte < '0' || byte > '9') throw DataError("a score in 'vocab' is not a number");
    is_full = is_full || digits > (std::numeric_limits<uint64_t>::max() - (byte - '0')) / 10;
    if (!is_full) digits = digits * 10 + (byte - '0');
    exponent += is_full ? !in_fraction : -in_fraction;
  }
  if (exponent_at < spelling.size()) {
    const std::string_view written = spelling.substr(exponent_at + 1 + (spelling[exponent_at + 1] == '+'));
    int32_t power = std::numeric_limits<int32_t>::max();
    std::from_chars(written.data(), written.data() + written.size(), power);
    exponent += power;
  }
  constexpr int kMostExponent = 308;
  static const std::vector<double> powers = [] {
    std::vector<double> values;
    for (int k = 0; k <= kMostExponent; ++k)
      values.push_back(Json::parse("1e" + std::to_string(k)).as_double());
    return values;
  }();
  auto value = static_cast<double>(digits);
  for (; exponent < -kMostExponent && value != 0; exponent += kMostExponent) value /= powers.back();
  if (value != 0 && std::abs(exponent) <= kMostExponent) {
    value = exponent < 0 ? value / powers[-exponent] : value * powers[exponent];
  }
  if (value != 0 && (exponent > kMostExponent || value > std::numeric_limits<float>::max())) {
    throw DataError("a score in 'vocab' is out of range");
  }
  return is_negative ? -value : value;
}

class Reader {
 public:
  Reader(std::string_view text, TokenizerJson& file)
      : scanner_(text, JsonScanner::Scope::kDocument), file_(file) {}

  void read() {
    Json::Object root;
    for_members("the file", [&](std::string_view key) {
      if (key == "model") return read_model();
      root.emplace_back(key, read_tree());
    });
    scanner_.expect_end();
    file_.root = std::move(root);
    if (file_.model.is_null()) throw DataError("it has no 'model', so it is some other JSON file");
  }

 private:
  void expect(char opener, const char* what) {
    if (scanner_.peek() == opener) return;
    scanner_.skip_value(0);  // Names the line if the text is broken here.
    const char* kind = opener == '{' ? "an object" : opener == '[' ? "a list" : "a string";
    throw DataError(std::string(what) + " should be " + kind);
  }

  template <typename Read>
  void for_members(const char* what, const Read& read_value) {
    expect('{', what);
    for (bool more = scanner_.enter(0); more; more = scanner_.next('}')) {
      read_value(scanner_.read_key(file_.unescaped));
    }
  }

  template <typename Read>
  void for_items(const char* what, const Read& read_item) {
    expect('[', what);
    for (bool more = scanner_.enter(0); more; more = scanner_.next(']')) read_item();
  }

  template <typename Read>
  std::string_view read_pair(const char* what, const Read& read_second) {
    std::string_view first;
    int count = 0;
    for_items(what, [&] {
      if (++count == 1) {
        first = read_string("a token");
      } else {
        read_second();
      }
    });
    if (count != 2) throw DataError(std::string(what) + " should have two items");
    return first;
  }

  std::string_view read_string(const char* what) {
    expect('"', what);
    return scanner_.read_string(file_.unescaped);
  }

  Json read_tree() {
    scanner_.peek();
    const char* const begin = scanner_.position();
    scanner_.skip_value(1);
    return Json::parse({begin, scanner_.position()});
  }

  void read_model() {
    Json::Object options;
    bool has_vocab = false;
    bool has_merges = false;
    bool has_scores = false;
    for_members("'model'", [&](std::string_view key) {
      if (key == "vocab") {
        has_vocab = true;
        has_scores = scanner_.peek() == '[';
        file_.pieces.clear();
        score_spellings_.clear();
        has_scores ? read_scored_pieces() : read_numbered_pieces();
      } else if (key == "merges") {
        has_merges = true;
        read_merges();
      } else {
        options.emplace_back(key, read_tree());
      }
    });
    file_.model = std::move(options);
    parse_scores();
    // Old files leave the type out.
    const bool has_word_limit = !file_.model["max_input_chars_per_word"].is_null();
    const char* guess = has_scores       ? "Unigram"
                        : has_merges     ? "BPE"
                        : has_word_limit ? "WordPiece"
                                         : "WordLevel";
    const std::string& type = file_.model_type = file_.model["type"].is_null() ? guess : type_of(file_.model);
    if (!has_vocab) throw DataError("its model has no 'vocab'");
    if (type == "BPE" && !has_merges) throw DataError("its BPE model has no 'merges'");
    if ((type == "Unigram") != has_scores)
      throw DataError("'vocab' has the wrong form for a " + type + " model");
  }

  void read_numbered_pieces() {
    for_members("'vocab'", [&](std::string_view text) {
      const std::string_view number = scanner_.read_scalar();
      TokenId id = 0;
      const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), id);
      if (error != std::errc() || end != number.data() + number.size()) {
        throw DataError("'vocab' gives '" + std::string(text) + "' the id " + std::string(number));
      }
      file_.pieces.push_back({text, id});
    });
  }

  void read_scored_pieces() {
    for_items("'vocab'", [&] {
      const std::string_view text =
          read_pair("an entry of 'vocab'", [&] { score_spellings_.push_back(scanner_.read_scalar()); });
      file_.pieces.push_back({text, static_cast<TokenId>(file_.pieces.size())});
    });
  }

  void parse_scores() {
    const bool are_exact = !file_.model[kExactScores].is_null();
    file_.scores.clear();
    for (const std::string_view spelling : score_spellings_) {
      const double score = parse_score(spelling);  // Also checks it.
      file_.scores.push_back(are_exact ? Json::parse(spelling).as_double() : score);
    }
  }

  void read_merges() {
    file_.merges.clear();
    for_items("'merges'", [&] {
      BpeVocabulary::Merge merge;
      if (scanner_.peek() == '"') {
        const std::string_view both = read_string("a merge");
        if (both.starts_with("#version")) return;
        const size_t space = both.find(' ');
        if (space == std::string_view::npos || both.rfind(' ') != space) {
          throw DataError("the merge '" + std::string(both) + "' is not two tokens with a space between");
        }
        merge = {both.substr(0, space), both.substr(space + 1)};
      } else {
        merge.left = read_pair("a merge", [&] { merge.right = read_string("a token"); });
      }
      file_.merges.push_back(merge);
    });
  }

  JsonScanner scanner_;
  TokenizerJson& file_;
  std::vector<std::string_view> score_spellings_;
};

}  // namespace

TokenizerJson::TokenizerJson(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  check_utf8(text);
  unescaped.spare(text.size() + 64);
  Reader(text, *this).read();
  const std::string version = root["version"].is_string() ? root["version"].as_string() : "1.0";
  format = version == "2.0" ? Format::kSecond : version == kRanksVersion ? Format::kRanks : Format::kFirst;
  // Later versions give the same keys other meanings, so reading on could give wrong ids.
  if (format == Format::kFirst && version != "1.0") {
    throw DataError(
        "its format is version " + root["version"].dump() +
        ", and only \"1.0\" and \"2.0\" are read. Give the model's original file, or upgrade tokenloom");
  }
}

std::vector<const Json*> steps_of(const Json& part) {
  if (part.is_null()) return {};
  if (!part["type"].is_string() || type_of(part) != "Sequence") return {&part};
  std::vector<const Json*> steps;
  for (const char* key : {"normalizers", "pretokenizers", "processors", "decoders"}) {
    if (part[key].is_null()) continue;
    for (const Json& item : part[key].as_array()) {
      const std::vector<const Json*> inner = steps_of(item);
      steps.insert(steps.end(), inner.begin(), inner.end());
    }
    return steps;
  }
  throw DataError("a Sequence has no list of steps");
}

TokenId as_token_id(const Json& value) {
  if (value.as_count() >= Vocabulary::kIdLimit) throw DataError(value.dump() + " is too large for an id");
  return static_cast<TokenId>(value.as_count());
}

}  // namespace tokenloom
