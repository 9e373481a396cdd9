#pragma once

#include <memory>
#include <optional>
#include <string>

#include "document.hpp"
#include "encoder.hpp"
#include "holdout.hpp"
#include "id_list.hpp"

namespace tokenloom {

class TokenDocuments;

// One source of a recipe: either `input` with `encoder`, or `documents`.
struct Source {
  std::string name;
  double weight = 1;
  uint64_t key = 0;  // Sets its random choices apart from other sources'. It stays when others come and go.
  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
  std::shared_ptr<const IdList> excluded;  // If there is a list, an encoder must hash its texts.

  std::shared_ptr<const RecordInput> input;
  std::shared_ptr<const RecordEncoder> encoder;
  bool keep_records = false;
  // Lanes get equal numbers of its records instead of equal bytes. Set it where a row holds one document, or
  // sources mix by documents. It cannot change in a run.
  bool dealt_by_count = false;

  std::shared_ptr<const TokenDocuments> documents;
  std::optional<TokenId> held_eos;   // What `documents` end in already. One that is nothing else is empty.
  Holdout holdout;                   // For `documents`; an encoder applies its own.
  bool holds_out_by_prompt = false;  // Likewise.
  bool may_spell_marks = false;      // The texts of `documents` may have spelled their own BOS or EOS.
  // For the indexed order.
  bool has_empty = false;   // Some of `documents` are known to be empty.
  bool is_masked = false;   // They have loss masks, so a cut may leave one nothing to train on.
  bool marks_vary = false;  // Some of them may take no `bos` or `eos`.
  std::string table_path;   // What a pass over the index finds is kept in files whose names start so.

  bool excludes(const Document& document) const {
    return excluded && excluded->contains(document.identity());
  }
  // Names a document for a user: its file and line, or its number in a store.
  std::string locate(const Origin& origin) const;
};

// Something about a source that the user should hear of once.
struct Notice {
  enum class Kind : uint8_t {
    kSkipped,
    kSpecialText,
    kFirstRepeat,
    kFirstDrop,
    kNoDocuments,
    kNarrowWindow,
    kTemplate,
    kRestart,
    kManyTooLong
  };

  Kind kind;
  std::string message;
};

}  // namespace tokenloom
