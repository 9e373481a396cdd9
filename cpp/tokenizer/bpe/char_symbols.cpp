#include "tokenizer/bpe/char_symbols.hpp"

#include <algorithm>
#include <functional>

#include "unicode/utf8.hpp"

namespace tokenloom {

std::string with_plain_spaces(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (size_t at = 0; (at = text.find(kSpaceMark)) != std::string_view::npos;) {
    plain.append(text.substr(0, at)).push_back(' ');
    text.remove_prefix(at + kSpaceMark.size());
  }
  plain.append(text);
  return plain;
}

CharSymbols::CharSymbols(const CharVocabulary& vocabulary, const MergeTable& table)
    : basic_ids_(0x10000, MergeTable::kNoToken),
      byte_ids_(vocabulary.byte_ids),
      unknown_(vocabulary.unknown) {
  for (const auto& [text, id] : vocabulary.symbols) {
    if (text.empty() || text.size() != utf8::char_size(text[0])) continue;
    const char32_t code_point = utf8::decode(text.data()).code_point;
    (code_point < basic_ids_.size() ? basic_ids_[code_point] : astral_ids_[code_point]) = id;
  }
  basic_ids_[' '] = basic_ids_[kSpaceMarkCode];
  index_frozen(vocabulary);
  index_ascii(vocabulary, table);
}

void CharSymbols::index_frozen(const CharVocabulary& vocabulary) {
  std::vector<TokenIndex::Token> frozen;
  frozen_texts_.reserve(vocabulary.frozen.size());
  for (const auto& [spelling, id] : vocabulary.frozen) {
    // No space is left in a text by the time that these are matched.
    if (spelling.empty() || spelling.find(' ') != std::string_view::npos) continue;
    const std::string& text = frozen_texts_.emplace_back(with_plain_spaces(spelling));
    frozen.push_back({text, id});
    std::vector<size_t>& sizes = frozen_sizes_[static_cast<uint8_t>(text[0])];
    const auto place = std::lower_bound(sizes.begin(), sizes.end(), text.size(), std::greater{});
    if (place == sizes.end() || *place != text.size()) sizes.insert(place, text.size());
  }
  frozen_ = TokenIndex(frozen);
}

void CharSymbols::index_ascii(const CharVocabulary& vocabulary, const MergeTable& table) {
  // A word that may hold a frozen piece goes the slow way.
  std::array<TokenId, AsciiSymbols::kChars> ids{};
  for (size_t byte = 0; byte < ids.size(); ++byte)
    ids[byte] = frozen_sizes_[byte].empty() ? basic_ids_[byte] : MergeTable::kNoToken;
  ascii_ = AsciiSymbols(ids, table);

  const auto plain = [](const char* at) {
    const char32_t code_point = utf8::decode(at).code_point;
    return code_point == kSpaceMarkCode ? U' ' : code_point;
  };
  std::vector<std::pair<char32_t, char32_t>> ends;  // By id: the first and the last character.
  for (const auto& [text, id] : vocabulary.symbols) {
    if (text.empty()) continue;
    if (id >= ends.size()) ends.resize(id + 1);
    ends[id] = {plain(text.data()), plain(utf8::previous(text.data() + text.size()))};
  }
  for (const Merge& merge : vocabulary.merges) {
    if (std::max(merge.left, merge.right) >= ends.size()) continue;
    ascii_.record_crossing(ends[merge.left].second, ends[merge.right].first, merge.rank);
  }
}

void CharSymbols::append(std::string_view word, Buffer<TokenId>& symbols) const {
  TokenId* out = symbols.spare(word.size() * kSpaceMark.size());
  if (const TokenId* end = ascii_.write(word, out)) return symbols.resize(end - symbols.data());
  const bool has_frozen = !frozen_texts_.empty();
  while (!word.empty()) {
    if (has_frozen && take_frozen(word, *out)) {
      ++out;
      continue;
    }
    const auto [code_point, size] = utf8::decode(word.data());
    if (const TokenId id = find(code_point); id != MergeTable::kNoToken) {
      *out++ = id;
    } else if (byte_ids_.empty()) {
      *out++ = unknown_;
    } else {
      for (const char byte : code_point == ' ' ? kSpaceMark : word.substr(0, size)) {
        *out++ = byte_ids_[static_cast<uint8_t>(byte)];
      }
    }
    word.remove_prefix(size);
  }
  symbols.resize(out - symbols.data());
}

TokenId CharSymbols::find(char32_t code_point) const {
  if (code_point < basic_ids_.size()) return basic_ids_[code_point];
  const auto found = astral_ids_.find(code_point);
  return found == astral_ids_.end() ? MergeTable::kNoToken : found->second;
}

bool CharSymbols::take_frozen(std::string_view& word, TokenId& id) const {
  for (const size_t size : frozen_sizes_[static_cast<uint8_t>(word[0])]) {
    if (size > word.size()) continue;
    if (const std::optional<TokenId> found = frozen_.find(word.substr(0, size))) {
      id = *found;
      word.remove_prefix(size);
      return true;
    }
  }
  return false;
}

}  // namespace tokenloom
