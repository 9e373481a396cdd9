#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "base/random.hpp"
#include "prepare/batch_stream.hpp"
#include "prepare/tokenize_job.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

using Splits = std::vector<std::vector<std::string>>;
constexpr std::chrono::milliseconds kSlice{50};

// Gives blocks of random sizes, which must not show in the shards.
class ListInput final : public RecordInput {
 public:
  ListInput(Splits splits, uint64_t seed) : splits_(std::move(splits)), seed_(seed) {}

  size_t split_count() const override { return splits_.size(); }
  uint64_t stored_bytes(size_t split) const override { return splits_[split].size(); }
  std::unique_ptr<RecordReader> open(size_t split, ReadPosition from,
                                     size_t /*buffer_bytes*/) const override {
    return std::make_unique<Reader>(splits_[split], from.line, seed_);
  }
  std::string locate(size_t split, uint64_t line) const override {
    return std::to_string(split) + ":" + std::to_string(line + 1);
  }

 private:
  struct Reader final : RecordReader {
    Reader(const std::vector<std::string>& texts, uint64_t line, uint64_t seed)
        : texts(texts), line(line), random(seed) {}
    bool read(RecordBlock& block) override {
      block.records.clear();
      for (uint64_t count = 1 + random.below(9); count > 0 && line < texts.size(); --count, ++line) {
        block.records.push_back({texts[line], RawRecord::Kind::kText, line, {line + 1, line + 1}});
      }
      return !block.records.empty();
    }

    const std::vector<std::string>& texts;
    uint64_t line;
    Random random;
  };

  Splits splits_;
  uint64_t seed_;
};

// One id to a byte. The text "!" is bad.
class ByteEncoder final : public RecordEncoder {
 public:
  EncodedRecords encode(std::span<const RawRecord> records,
                        std::span<const uint64_t> /*keys*/) const override {
    EncodedRecords result;
    result.errors.emplace_back("bad");
    for (const RawRecord& record : records) {
      RecordOutcome& outcome = result.outcomes.emplace_back();
      outcome.text_bytes = record.bytes.size();
      if (record.bytes == "!") outcome.status = RecordOutcome::Status::kBad;
      for (const char byte : record.bytes) result.ids.values.push_back(static_cast<uint8_t>(byte));
      result.ids.close_row();
    }
    return result;
  }
};

Splits random_splits() {
  Random random(1);
  Splits splits;
  for (const size_t size : {0, 3000, 1, 0, 700, 40}) {
    auto& texts = splits.emplace_back(size);
    for (std::string& text : texts) text.assign(random.below(60), static_cast<char>('a' + random.below(26)));
  }
  return splits;
}

class PrepareTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  // Two splits to a task.
  std::vector<ShardTask> make_tasks(const Splits& splits, uint64_t seed) {
    const auto input = std::make_shared<const ListInput>(splits, seed);
    std::vector<ShardTask> tasks;
    for (size_t split = 0; split < splits.size(); split += 2) {
      tasks.push_back({input,
                       std::make_shared<ByteEncoder>(),
                       split,
                       {},
                       split + 2,
                       0,
                       folder_ + "/" + std::to_string(split / 2),
                       0});
    }
    return tasks;
  }

  std::vector<Shard> run(const Splits& splits, size_t threads) {
    TokenizeJob job(make_tasks(splits, threads), {2, false, 20000, 900}, threads);
    std::map<std::string, ShardFooter> written;
    while (!job.done()) {
      const auto shard = job.take(kSlice);
      if (!shard || !shard->writer) continue;
      shard->writer->file().publish();
      written[folder_ + "/" + std::to_string(shard->task) + "-000" + std::to_string(shard->part) +
              ".tokens"] = shard->footer;
    }
    std::vector<Shard> shards;
    shards.reserve(written.size());
    for (const auto& [path, footer] : written) shards.push_back({path, footer});
    return shards;
  }

  static std::shared_ptr<const Store> open(std::vector<Shard> shards, size_t id_bytes = 2) {
    return std::make_shared<const Store>("store", id_bytes, std::move(shards), std::vector<FileStretch>(),
                                         MappedFile::Access::kRandom);
  }

  std::string folder_ = testing::TempDir() + "tokenloom-XXXXXX";
};

std::string text_of(const void* ids, uint64_t length) {
  const auto* narrow = static_cast<const uint16_t*>(ids);
  return {narrow, narrow + length};
}

std::vector<TokenId> ids_of(const Store& store, uint64_t index) {
  const StoredDocument document = store.document(index);
  std::vector<TokenId> ids(document.length);
  store.copy_ids(document.ids, document.length, ids.data());
  return ids;
}

std::string text_of(const Store& store, uint64_t index) {
  const std::vector<TokenId> ids = ids_of(store, index);
  return {ids.begin(), ids.end()};
}

TEST_F(PrepareTest, ShardsDependOnNeitherThreadsNorBlocks) {
  const Splits splits = random_splits();
  const std::vector<Shard> expected = run(splits, 1);
  ASSERT_GT(expected.size(), 5U);
  for (const size_t threads : {2, 3, 16}) {
    const std::vector<Shard> shards = run(splits, threads);
    ASSERT_EQ(shards.size(), expected.size());
    for (size_t i = 0; i < shards.size(); ++i) {
      EXPECT_EQ(shards[i].footer, expected[i].footer);
      shards[i].verify();
    }
  }
  const auto store = open(expected);
  uint64_t index = 0;
  for (const auto& texts : splits) {
    for (const std::string& text : texts) {
      ASSERT_EQ(text_of(*store, index++), text);
    }
  }
  EXPECT_EQ(index, store->size());
}

TEST_F(PrepareTest, TheFirstBadRecordIsTheOneReported) {
  Splits splits = random_splits();
  splits[1][2990] = splits[4][0] = "!";
  for (const size_t threads : {1, 4}) {
    try {
      run(splits, threads);
      FAIL();
    } catch (const DataError& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("1:2991: bad")) << error.what();
    }
  }
}

TEST_F(PrepareTest, AnAbandonedJobLeavesNoFile) {
  for (const size_t threads : {1, 2, 8}) {
    // Tiny shards fill the queue, so the job is dropped while its threads wait.
    TokenizeJob job(make_tasks(random_splits(), 0), {2, false, 100}, threads);
    while (!job.take(kSlice)) {
    }
  }
  EXPECT_TRUE(std::filesystem::is_empty(folder_));
}

TEST_F(PrepareTest, BatchesHoldTheOrdersDocuments) {
  const auto store = open(run(random_splits(), 2));
  const auto reader = std::make_shared<const BatchReader>(store);
  for (const bool shuffle : {false, true}) {
    const DocumentOrder order({{0, 100, 9000}, {100, store->size() - 100, 5000}}, shuffle, 3);
    const std::vector<uint64_t> expected = order.documents(77, 13001);
    BatchStream stream(reader, order, 77, 13001, {2, {'<'}, {'>'}}, 3);
    size_t position = 0;
    while (!stream.done()) {
      const auto batch = stream.take(kSlice);
      for (size_t row = 0; batch && row < batch->entries.size(); ++row) {
        ASSERT_EQ(text_of(batch->ids.data() + 2 * batch->begin(row), batch->length(row)),
                  '<' + text_of(*store, expected.at(position++)) + '>');
      }
    }
    EXPECT_EQ(position, expected.size());
  }
}

TEST_F(PrepareTest, WideIdsRoundTripAndNeverWrap) {
  const std::vector<TokenId> ids = {65535, 65536, 128000};
  ShardWriter wide(folder_ + "/wide", 4);
  wide.add({ids.data(), ids.size(), 4}, {});
  const ShardFooter footer = wide.finish();
  wide.file().publish();
  const auto store = open({{folder_ + "/wide", footer}}, 4);
  EXPECT_EQ(ids_of(*store, 0), ids);

  ShardWriter narrow(folder_ + "/narrow", 2);
  narrow.add({ids.data(), 1, 4}, {});
  EXPECT_THROW(narrow.add({ids.data(), 2, 4}, {}), DataError);
}

TEST_F(PrepareTest, ADamagedIndexIsNeverFollowed) {
  const std::vector<Shard> shards = run(random_splits(), 1);
  std::fstream file(shards[0].path, std::ios::in | std::ios::out | std::ios::binary);
  file.seekp(static_cast<std::streamoff>(shards[0].footer.index_offset() + 5)).put(1).flush();
  const auto store = open(shards);
  for (const uint64_t index : {0, 1}) {
    EXPECT_THROW(store->document(index), DataError);
    EXPECT_THROW(BatchReader(store).find({&index, 1}), DataError);
  }
  EXPECT_THROW(shards[0].verify(), DataError);
}

TEST(DocumentOrderTest, EveryPassIsWholeAndEveryStretchIsMixed) {
  const DocumentOrder order({{0, 1000, 1000}, {1000, 7, 0}, {1007, 30, 3000}}, true, 5);
  const std::vector<uint64_t> all = order.documents(0, order.size());
  ASSERT_EQ(all.size(), 4000U);
  std::set<uint64_t> first;
  std::set<uint64_t> pass;
  for (size_t position = 0; position < all.size(); ++position) {
    EXPECT_TRUE((all[position] < 1000 ? first : pass).insert(all[position]).second);
    if (pass.size() == 30) pass.clear();
    EXPECT_NEAR(static_cast<double>(first.size()), static_cast<double>(position) / 4, 17);
  }
  EXPECT_EQ(first.size(), 1000U);
  EXPECT_EQ(order.documents(1234, 1301), std::vector(all.begin() + 1234, all.begin() + 1301));
}

}  // namespace
}  // namespace tokenloom
