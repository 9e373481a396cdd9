#pragma once

#include <compare>
#include <span>
#include <string>
#include <vector>

#include "survey/job.hpp"
#include "survey/matcher.hpp"
#include "tokenloom/source.hpp"

namespace tokenloom {

// Tells a document from all others. One line may hold several records, and a record several documents.
struct DocumentName {
  uint32_t source = 0;
  uint64_t split = 0;
  uint64_t line = 0;  // As in Origin.
  uint64_t id = 0;

  auto operator<=>(const DocumentName&) const = default;
};

struct Match {
  DocumentName document;
  std::string place;    // For a user.
  std::string excerpt;  // The match, and a little on each side.
};

struct Matches {
  std::vector<Match> first;      // In the order of the sources and their files.
  std::vector<uint64_t> counts;  // For each source.
  std::vector<uint64_t> ids;     // Of all, sorted and distinct, if they were asked for.
  uint64_t documents = 0;        // That were searched,
  uint64_t text_bytes = 0;       // and their text.
  uint64_t skipped = 0;          // Bad records.
};

struct Search {
  std::vector<Source> sources;  // Their encoders hash texts, and make no random choice.
  // For each source: its encoder has a sifting_tokenizer, so each of its documents is a match. Those of the
  // others are decoded.
  std::vector<bool> is_sifted;
  std::shared_ptr<const Tokenizer> tokenizer;
  std::shared_ptr<const Matcher> matcher;
  size_t most_listed = 0;
  bool keeps_ids = false;
  bool skips_bad_records = false;
};

// Goes through every document of the sources.
Matches find_documents(const Search& search, JobControl& control);

}  // namespace tokenloom
