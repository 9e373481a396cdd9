#include "survey/benchmark_runs.hpp"

#include <algorithm>
#include <mutex>

#include "base/sorting.hpp"
#include "formats/field_reader.hpp"
#include "json/json_scanner.hpp"
#include "survey/record_blocks.hpp"
#include "survey/word_runs.hpp"

namespace tokenloom {
namespace {

// 12 bytes each. A larger file is more likely a corpus that was given by mistake.
constexpr size_t kMostRuns = size_t{1} << 28;

using TextVisitor = std::function<void(std::string_view)>;

void visit_strings(JsonScanner& scanner, int depth, Buffer<char>& scratch, const TextVisitor& visit) {
  const char first = scanner.peek();
  if (first == '"') return visit(scanner.read_string(scratch));
  if (first != '{' && first != '[') return scanner.skip_value(depth);
  for (bool more = scanner.enter(depth); more; more = scanner.next(first == '{' ? '}' : ']')) {
    if (first == '{') scanner.read_key(scratch);
    visit_strings(scanner, depth + 1, scratch, visit);
  }
}

void visit_strings(const RawRecord& record, const TextVisitor& visit) {
  Buffer<char> scratch;
  scratch.spare(record.bytes.size() + 64);
  FieldReader({{"text"}}).read(record, scratch);  // It says what is wrong with a bad one.
  if (record.kind == RawRecord::Kind::kText) return visit(record.bytes);
  scratch.clear();
  JsonScanner scanner(record.bytes, JsonScanner::Scope::kRecord);
  visit_strings(scanner, 0, scratch, visit);
}

void visit_header(const RawRecord& record, const TextVisitor& visit) {
  if (record.kind != RawRecord::Kind::kJson) return;
  Buffer<char> scratch;
  scratch.spare(record.bytes.size() + 64);
  JsonScanner scanner(record.bytes, JsonScanner::Scope::kRecord);
  if (scanner.peek() != '{') return;
  for (bool more = scanner.enter(0); more; more = scanner.next('}')) {
    visit(scanner.read_key(scratch));
    scanner.skip_value(1);
  }
}

// Shows the text as its ids decode, if that differs: say without accents, or with spaces around apostrophes.
// Several unknown tokens in a row part it, since they would match any others.
void visit_decoded(const Tokenizer& tokenizer, std::string_view text, const TextVisitor& visit) {
  EncodedTexts encoded;
  tokenizer.encode({&text, 1}, SpecialText::kPlain, encoded);
  const std::span<const TokenId> ids = encoded.ids[0];
  const std::string decoded = tokenizer.decode(ids, false);
  if (decoded == text) return;
  if (decoded == tokenizer.decode(ids, true)) return visit(decoded);
  const auto is_unknown = [&](const TokenId& id) {
    return tokenizer.decode({&id, 1}, true) != tokenizer.decode({&id, 1}, false);
  };
  for (auto first = ids.begin(); first != ids.end();) {
    const auto last = std::adjacent_find(
        first, ids.end(), [&](TokenId a, TokenId b) { return is_unknown(a) && is_unknown(b); });
    visit(tokenizer.decode({first, last}, false));
    first = std::find_if_not(last, ids.end(), is_unknown);
  }
}

}  // namespace

BenchmarkRuns read_benchmark(const Benchmark& benchmark, JobControl& control) {
  const size_t words = benchmark.words;
  if (words == 0 || words > kMostRunWords)
    throw RecipeError("a run must have from 1 to " + std::to_string(kMostRunWords) + " words");
  std::vector<const RecordInput*> inputs;
  for (const auto& input : benchmark.inputs) {
    inputs.push_back(input.get());
    control.total += stored_bytes(*input);
  }
  BenchmarkRuns found;
  std::vector<uint64_t> all;
  std::mutex mutex;
  visit_records(inputs, control, [&](size_t input, size_t split, std::span<const RawRecord> records) {
    std::vector<uint64_t> hashes;
    uint64_t short_records = 0;
    const auto add_runs = [&](std::string_view text) { hash_word_runs(text, words, hashes); };
    const auto add_spellings = [&](std::string_view text) {
      add_runs(text);
      if (benchmark.tokenizer) visit_decoded(*benchmark.tokenizer, text, add_runs);
    };
    for (const RawRecord& record : records) {
      const size_t before = hashes.size();
      try {
        visit_strings(record, add_spellings);
        short_records += hashes.size() == before;
        if (benchmark.has_header[input] && &record == records.data()) visit_header(record, add_spellings);
      } catch (const DataError& error) {
        throw DataError(inputs[input]->locate(split, record.line) + ": " + error.what());
      }
    }
    sort_without_repeats(hashes);  // Two spellings share most of their runs.
    const std::lock_guard lock(mutex);
    if (all.size() + hashes.size() > kMostRuns) {
      throw RecipeError("the benchmark has more than " + std::to_string(kMostRuns) +
                        " words: search for a part of it at a time");
    }
    all.insert(all.end(), hashes.begin(), hashes.end());
    found.records += records.size();
    found.short_records += short_records;
  });
  found.matcher = word_run_matcher(std::move(all), words);
  return found;
}

}  // namespace tokenloom
