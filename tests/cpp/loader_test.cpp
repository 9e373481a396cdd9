#include "tokenloom/loader.hpp"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "store/token_documents.hpp"
#include "tokenloom/causal_rows.hpp"

namespace tokenloom {
namespace {

constexpr size_t kSeqLen = 12;
constexpr uint64_t kRecordsPerSplit = 40;

// Record i of split s is 1 to 30 copies of one letter, a block each.
class Letters final : public RecordInput {
 public:
  explicit Letters(size_t splits) : splits_(splits) {}

  size_t split_count() const override { return splits_; }
  uint64_t stored_bytes(size_t /*split*/) const override { return 1; }
  std::string locate(size_t split, uint64_t line) const override {
    return std::to_string(split) + ":" + std::to_string(line + 1);
  }
  std::unique_ptr<RecordReader> open(size_t split, ReadPosition from,
                                     size_t /*buffer_bytes*/) const override {
    return std::make_unique<Reader>(split, from.line);
  }

 private:
  struct Reader final : RecordReader {
    Reader(size_t split, uint64_t line) : split(split), line(line) {}
    bool read(RecordBlock& block) override {
      if (line == kRecordsPerSplit) return false;
      const auto text =
          std::make_shared<std::string>(1 + (line * 7 + split) % 30, static_cast<char>('A' + line));
      block = {text, {{*text, RawRecord::Kind::kText, line, {line + 1, line + 1}}}};
      ++line;
      return true;
    }
    size_t split;
    uint64_t line;
  };

  size_t splits_;
};

class BytesAsIds final : public RecordEncoder {
 public:
  EncodedRecords encode(std::span<const RawRecord> records,
                        std::span<const uint64_t> /*keys*/) const override {
    EncodedRecords result;
    result.outcomes.resize(records.size());
    for (const RawRecord& record : records) {
      for (const char byte : record.bytes) result.ids.values.push_back(static_cast<uint8_t>(byte));
      result.ids.close_row();
    }
    return result;
  }
};

// Document i is 1 to 30 copies of id i. Document `damaged` cannot be read.
class Numbers final : public TokenDocuments {
 public:
  explicit Numbers(uint64_t damaged = kSize) : damaged_(damaged) {
    for (uint16_t i = 0; i < kSize; ++i) ids_.emplace_back(1 + i * 7 % 30, i);
  }

  uint64_t size() const override { return kSize; }
  uint64_t token_count() const override { return 0; }
  size_t id_bytes() const override { return sizeof(uint16_t); }
  uint64_t text_hash(uint64_t index) const override { return index; }
  std::string locate(uint64_t index) const override { return std::to_string(index); }
  StoredDocument document(uint64_t index) const override {
    if (index == damaged_) throw DataError("damaged");
    return {{index, 0, 0}, ids_[index].size(), 0};
  }

 private:
  void view_ids(IdPlace from, uint64_t /*count*/, BytesVisitor visit) const override {
    visit(reinterpret_cast<const char*>(&ids_[from.document][from.id]));
  }

  static constexpr uint16_t kSize = 500;
  uint64_t damaged_;
  std::vector<std::vector<uint16_t>> ids_;
};

LoaderOptions make_options(CausalOptions format) {
  LoaderOptions options;
  for (const size_t splits : {5, 1}) {
    Source& source = options.sources.emplace_back();
    source.key = splits;
    source.bos = 1;
    source.eos = 2;
    source.input = std::make_shared<Letters>(splits);
    source.encoder = std::make_shared<BytesAsIds>();
  }
  options.mix.window = {50, 1 << 20};
  options.mix.epochs = 2;
  format.seq_len = kSeqLen;
  options.format = causal_rows(format);
  options.threads = 3;
  return options;
}

struct Trace {
  std::vector<int64_t> values;
  std::vector<std::pair<size_t, Position>> positions;  // Each after so many values, as a state holds it.
};

Trace run(const LoaderOptions& options, std::optional<Position> from = std::nullopt) {
  Loader loader(options, std::move(from));
  Trace trace;
  for (Step step = loader.next(); step.kind != Step::Kind::kEnd; step = loader.next()) {
    for (const BatchArray& array : step.batch.arrays) {
      if (array.shape.size() != 2) continue;
      const int64_t* first = step.batch[array.name];
      trace.values.insert(trace.values.end(), first, first + array.shape[0] * array.shape[1]);
    }
    Position saved = Position::from_json(Json::parse(step.position->to_json().dump()));
    trace.positions.emplace_back(trace.values.size(), std::move(saved));
  }
  return trace;
}

void expect_resumes(const LoaderOptions& options) {
  const Trace whole = run(options);
  ASSERT_GT(whole.positions.size(), 100);
  for (size_t step = 0; step < whole.positions.size(); step += 97) {
    const auto& [done, position] = whole.positions[step];
    const std::vector<int64_t> rest(whole.values.begin() + static_cast<ptrdiff_t>(done), whole.values.end());
    EXPECT_EQ(run(options, position).values, rest) << "after step " << step;
  }
}

TEST(Loader, ResumesInEveryLayout) {
  using Arrangement = CausalOptions::Arrangement;
  for (const Arrangement arrangement : {Arrangement::kConcat, Arrangement::kSingle, Arrangement::kBestFit}) {
    for (const bool shifted : {false, true}) {
      CausalOptions format;
      format.arrangement = arrangement;
      format.next_token_targets = format.boundaries = shifted;
      format.source_ids = {0, 1};
      if (arrangement == Arrangement::kConcat) format.row_bos = 1;
      if (arrangement == Arrangement::kSingle) format.overflow = Fit::Overflow::kCrop;
      format.pad_left = arrangement == Arrangement::kSingle;
      expect_resumes(make_options(format));
    }
  }
}

TEST(Loader, ResumesInLanes) {
  LoaderOptions options = make_options({});
  options.mix.lanes = 3;
  options.mix.epochs.reset();
  options.max_rows = 900;
  expect_resumes(options);
}

LoaderOptions with_store(uint64_t damaged) {
  LoaderOptions options = make_options({});
  options.sources = {Source{}};
  options.sources[0].documents = std::make_shared<Numbers>(damaged);
  return options;
}

TEST(Loader, ThreadsThatFillBatchesKeepTheOrder) {
  LoaderOptions options = with_store(-1);
  const Trace together = run(options);
  expect_resumes(options);
  options.threads = 1;
  EXPECT_EQ(run(options).values, together.values);
}

TEST(Loader, AnErrorComesAfterEveryStepBeforeIt) {
  LoaderOptions options = with_store(300);
  options.mix.shuffle = false;
  uint64_t tokens = 0;
  for (uint64_t i = 0; i < 300; ++i) tokens += options.sources[0].documents->document(i).length;
  Loader loader(options);
  for (uint64_t row = 0; row <= tokens / kSeqLen; ++row) EXPECT_EQ(loader.next().position->row, row);
  EXPECT_THROW(loader.next(), DataError);
}

TEST(Loader, StopsAtAnyMoment) {
  for (int steps = 0; steps < 60; ++steps) {
    LoaderOptions options = steps % 2 == 0 ? make_options({}) : with_store(-1);
    options.mix.epochs.reset();
    Loader loader(options);
    for (int i = 0; i < steps; ++i) loader.next();
    loader.stop();
    EXPECT_THROW(loader.next(), Cancelled);
  }
}

TEST(Loader, RefusesOptionsThatCannotWork) {
  LoaderOptions options = make_options({});
  options.rank = 1;
  EXPECT_THROW(Loader{options}, RecipeError);
}

}  // namespace
}  // namespace tokenloom
