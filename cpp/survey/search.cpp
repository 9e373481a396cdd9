#include "survey/search.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/sorting.hpp"
#include "order/stored_document.hpp"
#include "store/token_documents.hpp"
#include "survey/record_blocks.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

using Status = RecordOutcome::Status;

constexpr uint64_t kTokensPerJob = 1 << 20;
constexpr uint64_t kJobsPerRelease = 32;  // What has been read stays resident until then.

std::string excerpt_of(std::string_view text, ByteRange match) {
  constexpr size_t kAroundBytes = 30;
  constexpr size_t kMostBytes = 240;
  size_t begin = match.begin - std::min(match.begin, kAroundBytes);
  size_t end = std::min({text.size(), match.end + kAroundBytes, begin + kMostBytes});
  while (begin > 0 && utf8::is_continuation(text[begin])) --begin;
  while (end < text.size() && utf8::is_continuation(text[end])) ++end;
  return std::string(text.substr(begin, end - begin));
}

uint64_t id_bytes_of(const TokenDocuments& documents) {
  return documents.token_count() * documents.id_bytes();
}

class Searcher {
 public:
  Searcher(const Search& search, JobControl& control) : search_(search), control_(control) {
    matches_.counts.resize(search.sources.size());
  }

  Matches run() {
    std::vector<const RecordInput*> inputs;
    for (const Source& source : search_.sources) {
      inputs.push_back(source.input.get());
      control_.total += source.documents ? id_bytes_of(*source.documents) : stored_bytes(*source.input);
    }
    visit_records(inputs, control_, [this](size_t source, size_t split, std::span<const RawRecord> records) {
      search_records(static_cast<uint32_t>(source), split, records);
    });
    for (uint32_t source = 0; source < inputs.size(); ++source) {
      if (search_.sources[source].documents) search_store(source);
    }
    for (auto& [name, excerpt] : first_) {
      control_.workers.check_cancelled();
      const std::string place = search_.sources[name.source].locate({name.split, name.line});
      matches_.first.push_back({name, place, std::move(excerpt)});
    }
    std::vector<uint64_t>& ids = matches_.ids;
    sort_without_repeats(ids);
    return std::move(matches_);
  }

 private:
  // What one thread has found in one block.
  struct Findings {
    std::map<DocumentName, std::string> excerpts;
    uint64_t documents = 0;
    uint64_t text_bytes = 0;
    uint64_t skipped = 0;
  };

  // The excerpt, if these ids match.
  std::optional<std::string> search_ids(std::vector<TokenId> ids, Findings& findings) const {
    const size_t known = search_.tokenizer->vocab_size();  // A BOS or EOS may lie above the vocabulary.
    std::erase_if(ids, [known](TokenId id) { return id >= known; });
    const std::string text = search_.tokenizer->decode(ids, false);
    findings.text_bytes += text.size();
    const std::optional<ByteRange> match = search_.matcher->find(text);
    return match ? std::optional(excerpt_of(text, *match)) : std::nullopt;
  }

  void search_records(uint32_t number, size_t split, std::span<const RawRecord> records) {
    const Source& source = search_.sources[number];
    const bool is_sifted = search_.is_sifted[number];
    const EncodedRecords encoded = encode_records(*source.encoder, records, {});
    Findings findings;
    Findings uncounted;
    visit_outcomes(
        source, split, records, encoded, search_.skips_bad_records, [&](size_t row, uint64_t line) {
          const RecordOutcome& outcome = encoded.outcomes[row];
          findings.skipped += outcome.status == Status::kBad;
          findings.documents += outcome.status == Status::kDocument || outcome.status == Status::kEmpty;
          if (is_sifted) findings.text_bytes += outcome.text_bytes;
          if (outcome.status != Status::kDocument) return;
          const std::span<const TokenId> ids = encoded.ids[row];
          const auto excerpt = search_ids({ids.begin(), ids.end()}, is_sifted ? uncounted : findings);
          if (excerpt || is_sifted)
            findings.excerpts[{number, split, line, outcome.text_hash}] = excerpt.value_or("");
        });
    add(findings);
  }

  void search_store(uint32_t number) {
    const TokenDocuments& documents = *search_.sources[number].documents;
    const uint64_t size = documents.size();
    const uint64_t per_job = 1 + kTokensPerJob / (1 + documents.token_count() / std::max<uint64_t>(1, size));
    control_.in_parallel((size + per_job - 1) / per_job, documents.is_remote(), [&](uint64_t job) {
      search_stored(number, job * per_job, std::min(size, (job + 1) * per_job));
      if ((job + 1) % kJobsPerRelease == 0) documents.release();
    });
    documents.release();
  }

  void search_stored(uint32_t number, uint64_t first, uint64_t end) {
    const Source& source = search_.sources[number];
    const TokenDocuments& documents = *source.documents;
    if (documents.is_remote()) fetch(documents, first, end);
    Findings findings;
    for (uint64_t index = first; index < end; ++index) {
      Document document;
      const Status status = look_up(source, index, document);
      findings.documents += status == Status::kDocument || status == Status::kEmpty;
      if (status != Status::kDocument) continue;
      if (auto excerpt = search_ids(document.bare_ids(), findings))
        findings.excerpts[{number, 0, index, documents.text_hash(index)}] = std::move(*excerpt);
      control_.done += document.id_count * documents.id_bytes();
    }
    add(findings);
  }

  // With one request for each file, since documents lie back to back.
  static void fetch(const TokenDocuments& documents, uint64_t first, uint64_t end) {
    documents.fetch_index(first, end - first);
    while (first < end) {
      const IdPlace from = documents.document(first).ids;
      uint64_t count = 0;
      for (; first < end && documents.document(first).ids.file == from.file; ++first)
        count += documents.document(first).length;
      if (count > 0) documents.fetch_ids(from, count);
    }
  }

  void add(Findings& findings) {
    const std::lock_guard lock(mutex_);
    matches_.documents += findings.documents;
    matches_.text_bytes += findings.text_bytes;
    matches_.skipped += findings.skipped;
    for (const auto& [name, excerpt] : findings.excerpts) {
      ++matches_.counts[name.source];
      if (search_.keeps_ids) matches_.ids.push_back(name.id);
    }
    first_.merge(findings.excerpts);
    while (first_.size() > search_.most_listed) first_.erase(std::prev(first_.end()));
  }

  const Search& search_;
  JobControl& control_;
  std::mutex mutex_;
  Matches matches_;
  std::map<DocumentName, std::string> first_;
};

}  // namespace

Matches find_documents(const Search& search, JobControl& control) { return Searcher(search, control).run(); }

}  // namespace tokenloom
