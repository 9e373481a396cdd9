#include "survey/benchmark_runs.hpp"

#include <mutex>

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

}  // namespace

BenchmarkRuns read_benchmark(std::span<const RecordInput* const> inputs, size_t words, JobControl& control) {
  if (words == 0 || words > kMostRunWords)
    throw RecipeError("a run must have from 1 to " + std::to_string(kMostRunWords) + " words");
  for (const RecordInput* input : inputs) control.total += stored_bytes(*input);
  BenchmarkRuns found;
  std::vector<uint64_t> all;
  std::mutex mutex;
  visit_records(inputs, control, [&](size_t input, size_t split, std::span<const RawRecord> records) {
    std::vector<uint64_t> hashes;
    uint64_t short_records = 0;
    for (const RawRecord& record : records) {
      size_t runs = 0;
      try {
        visit_strings(record, [&](std::string_view text) { runs += hash_word_runs(text, words, hashes); });
      } catch (const DataError& error) {
        throw DataError(inputs[input]->locate(split, record.line) + ": " + error.what());
      }
      short_records += runs == 0;
    }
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
