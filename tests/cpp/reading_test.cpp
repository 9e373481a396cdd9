#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "formats/arrow_rows.hpp"
#include "formats/file_input.hpp"
#include "formats/parquet/run_decoder.hpp"
#include "formats/parquet/thrift.hpp"
#include "host/host.hpp"
#include "io/local_file.hpp"
#include "io/snappy.hpp"
#include "io/zstd_stream.hpp"

namespace tokenloom {
namespace {

using Records = std::vector<std::string>;

class Reading : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, const std::string& content) const {
    std::ofstream(folder_ / name, std::ios::binary) << content;
    return folder_ / name;
  }

 private:
  std::filesystem::path folder_ = testing::TempDir() + "tokenloom-reading-" + std::to_string(getpid());
};

// Holds every block to the end, as a shuffle window does.
Records read_all(const RecordInput& input) {
  std::vector<RecordBlock> blocks;
  for (size_t split = 0; split < input.split_count(); ++split) {
    const auto reader = input.open(split, {});
    for (RecordBlock block; reader->read(block);) blocks.push_back(block);
  }
  Records records;
  for (const RecordBlock& block : blocks) {
    for (const RawRecord& record : block.records) records.emplace_back(record.bytes);
  }
  return records;
}

Records long_lines(std::string& joined) {
  Records lines;
  for (size_t i = 0; i < 60; ++i) {
    lines.push_back(std::to_string(i).append(i == 30 ? 2'500'000 : i * i * 37, 'x'));
    joined += lines.back() + "\n";
  }
  return lines;
}

TEST_F(Reading, LocalFilesNeedNoHost) {
  const auto input =
      open_local_files({write("a.jsonl", "{\"a\":1}\r\n\n{}"), write("b.json", "[{\"b\":\"]\"}, \"s\"]"),
                        write("c.csv", "id;text\n1;\"a\"\"b\"\n"), write("d.txt", "日😀")});
  EXPECT_EQ(read_all(*input), (Records{R"({"a":1})", "{}", R"({"b":"]"})", R"({"text":"s"})",
                                       R"({"id":"1","text":"a\"b"})", "日😀"}));
  EXPECT_THROW(read_all(*open_local_files({write("e.parquet", "PAR1")})), DataError);
}

TEST_F(Reading, Utf16NeedsNoHost) {
  // After the mark, every read of a power of two ends inside a pair of surrogates.
  std::u16string text = u"\ufeff";
  std::string expected;
  for (int i = 0; i < 40'000; ++i) {
    text += u"😀";
    expected += "😀";
  }
  text += {u'日', char16_t{0xd800}, u'a', char16_t{0xdc00}};
  expected +=
      "日\xed\xa0\x80"
      "a\xed\xb0\x80";
  for (const int first_shift : {0, 8}) {
    std::string bytes;
    for (const char16_t unit : text)
      bytes += {static_cast<char>(unit >> first_shift), static_cast<char>(unit >> (8 - first_shift))};
    EXPECT_EQ(read_all(*open_local_files({write("a.txt", bytes)})), Records{expected});
    for (const size_t size : {4, 7})
      EXPECT_THROW(read_all(*open_local_files({write("a.txt", bytes.substr(0, size))})), DataError);
  }
}

// The fixture is the Snappy file with first-version pages and no checksums that fuzz/parquet_seeds.py writes.
TEST_F(Reading, ParquetTextNeedsNoHostAndDamageIsSafe) {
  const auto read = [this](const std::string& content) {
    return read_all(*open_local_files({write("a.parquet", content)}, {.fields = WantedFields({{"text"}})}));
  };
  Records expected;
  for (size_t row = 0; row < 24; ++row) {
    std::string text;
    for (size_t word = 0; word < row % 9; ++word) text.append("the loom ").append(std::to_string(row * word));
    expected.push_back(row % 5 == 3 ? R"({"text":null})" : text);
  }
  const std::string whole = read_local_file(FIXTURES "/text.parquet");
  EXPECT_EQ(read(whole), expected);
  size_t refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
    try {
      EXPECT_EQ(read(damaged).size(), expected.size()) << at;
    } catch (const DataError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, whole.size() / 4);
}

// Reading on would shift the bytes that follow, and so give other rows than the file's.
TEST(Parquet, AFieldOfNoTypeAndARunPastTheEndAreRefused) {
  using namespace std::string_view_literals;
  const auto skip_struct = [](std::string_view bytes) {
    parquet::ThriftReader(bytes).fields([](int64_t /*id*/) {});
  };
  EXPECT_NO_THROW(skip_struct("\x15\x02\x00"sv));
  EXPECT_THROW(skip_struct("\x15\x02\x10\x00"sv), DataError);
  EXPECT_EQ(parquet::RunDecoder("\x03\x06\x00"sv, 2).next(), 2);
  EXPECT_THROW(parquet::RunDecoder("\x83\x06\x00"sv, 2).next(), DataError);
}

TEST(Snappy, DecodesEveryKindOfElementAndRefusesTheUnsound) {
  using namespace std::string_literals;
  const auto decode = [](const std::string& block, size_t size) {
    std::vector<char> out(size);
    return decompress_snappy(block, out) ? std::string(out.begin(), out.end()) : "refused";
  };
  // Literals with the length inside and after the tag, then copies with distances of one, two and four bytes.
  const std::string block =
      "\x0d\x04"s + "ab" + "\xf0\x00z"s + "\x05\x02" + "\x0a\x08\x00"s + "\x07\x01\x00\x00\x00"s;
  EXPECT_EQ(decode(block, 13), "abzbzbzbabzzz");
  EXPECT_EQ(decode(block, 14), "refused");
  for (size_t size = 0; size < block.size(); ++size) EXPECT_EQ(decode(block.substr(0, size), 13), "refused");
  EXPECT_EQ(decode("\x05\x00z\x01\x02"s, 5), "refused");
  EXPECT_EQ(decode("\x05\x00z\x01\x00"s, 5), "refused");
}

TEST_F(Reading, ZstdFramesAreJoinedAndTruncationIsRefused) {
  if (!has_native_zstd()) GTEST_SKIP() << "the system has no libzstd";
  // A frame of one raw block that holds "{}\n".
  const std::string frame("\x28\xb5\x2f\xfd\x20\x03\x19\x00\x00{}\n", 12);
  EXPECT_EQ(read_all(*open_local_files({write("a.jsonl.zst", frame + frame)})), (Records{"{}", "{}"}));
  for (size_t size = 1; size < frame.size(); ++size) {
    EXPECT_THROW(read_all(*open_local_files({write("a.jsonl.zst", frame.substr(0, size))})), DataError)
        << size;
  }
}

TEST_F(Reading, ThreadsShareAnInputAndItsHost) {
  std::string content;
  const Records lines = long_lines(content);
  const auto channel = std::make_shared<HostChannel>();
  std::thread host([&] {
    while (const auto call = channel->take()) {
      HostResponse response;
      response.bytes.append(std::string_view(content).substr(call->request.begin, call->request.size));
      channel->answer(*call, std::move(response));
    }
  });
  {
    const std::vector<InputFile> files = {
        {write("a.txt", content), "a.txt", content.size(), Format::kLines, false},
        {"", "remote.txt", content.size(), Format::kLines, true}};
    const auto input =
        make_file_input(files, cut_into_splits(files, 1'200'000), {}, std::make_shared<Host>(channel, 0));
    Records expected = lines;
    expected.insert(expected.end(), lines.begin(), lines.end());
    std::thread other([&] { EXPECT_TRUE(read_all(*input) == expected); });
    EXPECT_TRUE(read_all(*input) == expected);
    other.join();
  }
  channel->close();
  host.join();
}

TEST(ArrowRows, HonoursOffsetsAndNulls) {
  const uint8_t valid = 0b1011;
  const int32_t offsets[] = {0, 1, 3, 3, 3};
  const void* buffers[] = {&valid, offsets, "ab\n"};
  ArrowSchema text{"u", "text", nullptr, 0, 0, nullptr, nullptr, nullptr, nullptr};
  ArrowArray strings{3, 1, 1, 3, 0, buffers, nullptr, nullptr, nullptr, nullptr};
  ArrowSchema* fields = &text;
  ArrowArray* columns = &strings;
  const ArrowSchema schema{"+s", "", nullptr, 0, 1, &fields, nullptr, nullptr, nullptr};
  const ArrowArray batch{3, 0, 0, 0, 1, nullptr, &columns, nullptr, nullptr, nullptr};

  BlockBuilder builder(std::make_shared<BufferPool>());
  for (const bool as_text : {true, false}) copy_arrow_rows(schema, batch, as_text, 100, builder);
  const auto blocks = builder.finish();
  Records records;
  for (const RawRecord& record : blocks.at(0).records) records.emplace_back(record.bytes);
  EXPECT_EQ(records, (Records{"b\n", R"({"text":null})", "", R"({"text":"b\n"})", R"({"text":null})",
                              R"({"text":""})"}));
}

}  // namespace
}  // namespace tokenloom
