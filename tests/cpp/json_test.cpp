#include "tokenloom/json.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "formats/field_reader.hpp"
#include "tokenloom/error.hpp"
#include "unicode/utf8_check.hpp"

namespace tokenloom {
namespace {

using Type = FieldValue::Type;

template <typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const DataError& error) {
    return error.what();
  }
  return "";
}

bool mentions(const std::string& message, std::string_view words) {
  return message.find(words) != std::string::npos;
}

std::string text_of(std::string_view json, const FieldNames& names = {"text", "content"}) {
  FieldReader reader({names});
  Buffer<char> scratch;
  scratch.spare(json.size() + 64);
  const RawRecord record{json, RawRecord::Kind::kJson, 0, {}};
  const FieldValue value = reader.read(record, scratch)[0];
  if (value.type != Type::kString) reader.reject(record, 0, "a string");
  return std::string(value.bytes);
}

TEST(Json, RoundTrips) {
  const std::string text =
      R"({"a":[1,-2.5,1e+100,2.0,true,null,[],{},"["],"b\n\u0000":"日本","c":NaN,"d":-Infinity})";
  EXPECT_EQ(Json::parse(text).dump(), text);
}

TEST(Json, NumbersKeepTheirValue) {
  EXPECT_EQ(Json::parse("-9223372036854775808").as_int(), INT64_MIN);
  EXPECT_EQ(Json::parse("9223372036854775808").as_double(), 9223372036854775808.0);
  EXPECT_EQ(Json::parse("2.2250738585072011e-308").as_double(), 2.2250738585072011e-308);
  EXPECT_EQ(Json::parse("1e999").as_double(), HUGE_VAL);
  EXPECT_EQ(Json::parse("1e-999").as_double(), 0.0);
}

TEST(Json, ErrorsNameThePlace) {
  EXPECT_PRED2(mentions, error_of([] { Json::parse("{\n\"é\": 01}"); }), "line 2, column 7");
  EXPECT_PRED2(mentions, error_of([] { Json::parse(std::string(1001, '[')); }), "1,000");
  EXPECT_EQ(error_of([] { Json::parse(std::string(1000, '[') + std::string(1000, ']')); }), "");
  EXPECT_PRED2(mentions, error_of([] { Json::parse("{}").at("key"); }), "\"key\"");
}

TEST(FieldReader, UnescapesAtEveryOffset) {
  for (size_t padding = 0; padding < 80; ++padding) {
    const std::string pad(padding, 'x');
    std::string json = R"({"text":")" + pad, text = pad;
    json.append(R"(\n\u65e5\ud83d\ude00\ud800\u00e9)").append(pad).append(R"(\\"})");
    text.append("\n日😀\xef\xbf\xbdé").append(pad).append("\\");
    EXPECT_EQ(text_of(json), text);
  }
}

TEST(FieldReader, PicksTheRightField) {
  EXPECT_EQ(text_of(R"({"content":"c","text":"a","x":{"text":"n"},"te\u0078t":"b"})"), "b");
  EXPECT_EQ(text_of(R"({"content":"c"})"), "c");
  EXPECT_EQ(text_of(R"({"a":{"b":"nested"}})", {"a.b"}), "nested");
  EXPECT_EQ(text_of(R"({"a.b":"flat","a":1})", {"a.b"}), "flat");
  EXPECT_PRED2(mentions, error_of([] { text_of(R"({"a":{"b":"first"},"a":{}})", {"a.b"}); }), "no field");
}

TEST(FieldReader, ExplainsWhatIsWrong) {
  EXPECT_PRED2(mentions, error_of([] { text_of(R"({"text":null})"); }), "is null, not a string");
  EXPECT_PRED2(mentions, error_of([] { text_of(R"({"id":1,"m":{"x":2}})"); }), R"("id", "m.x")");
  EXPECT_PRED2(mentions, error_of([] { text_of(R"({"messages":[]})"); }), "template: chat");
  EXPECT_PRED2(mentions, error_of([] { text_of(R"({"text":"a","x":[1,]})"); }), "column 20");
  EXPECT_PRED2(mentions, error_of([] { text_of("[1]"); }), "is a list");
}

TEST(Utf8Check, FindsEachFaultAtEveryOffset) {
  for (size_t padding = 0; padding < 140; ++padding) {
    const std::string pad(padding, 'x');
    EXPECT_NO_THROW(check_utf8(pad + "\xc2\x80\xe0\xa0\x80\xed\x9f\xbf\xf0\x90\x80\x80\xf4\x8f\xbf\xbf"));
    for (const char* bad : {"\x80", "\xc1\xbf", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf0\x8f\xbf\xbf",
                            "\xf4\x90\x80\x80", "\xf5\x80\x80\x80", "\xc2", "\xe3\x81", "\xf0\x90\x80"}) {
      const std::string place = "at byte " + std::to_string(padding + 1) + ")";
      EXPECT_PRED2(mentions, error_of([&] { check_utf8(pad + bad); }), place);
      EXPECT_PRED2(mentions, error_of([&] { check_utf8(pad + bad + std::string(70, 'y')); }), place);
    }
  }
}

}  // namespace
}  // namespace tokenloom
