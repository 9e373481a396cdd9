#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/random.hpp"
#include "batching/batcher.hpp"
#include "batching/corrupter.hpp"
#include "documents/ids_encoder.hpp"

namespace tokenloom {
namespace {

constexpr int64_t kFirstSentinel = 100'000;

NoiseOptions noise_options(bool rotate) {
  NoiseOptions options{std::vector<TokenId>(1000), 1, rotate};
  std::iota(options.sentinels.begin(), options.sentinels.end(), kFirstSentinel);
  return options;
}

// Both end with EOS, which is left out.
std::vector<int64_t> put_back(std::span<const int64_t> inputs, std::span<const int64_t> targets) {
  std::vector<int64_t> text;
  size_t at = 0;
  const auto take_span = [&] {
    while (at + 1 < targets.size() && targets[at] < kFirstSentinel) text.push_back(targets[at++]);
  };
  for (const int64_t token : inputs.first(inputs.size() - 1)) {
    if (token < kFirstSentinel) {
      text.push_back(token);
      continue;
    }
    EXPECT_EQ(targets[at++], token);
    take_span();
  }
  take_span();
  return text;
}

// The arrays are exactly as large as the plan says, so that a sanitizer sees any write past them.
TEST(Denoising, SpansPutBackRebuildTheText) {
  Random random(1);
  for (uint64_t length = 1; length <= 700; ++length) {
    const NoiseOptions options = noise_options(length % 2 == 0);
    const Denoiser denoiser{{}, 1, static_cast<double>(random.below(9)), 0.01 + 0.98 * random.unit()};
    std::vector<int64_t> tokens(length + Corrupter::kOverread);
    std::iota(tokens.begin(), tokens.end(), 2);
    const uint64_t key = random.next();
    const NoisePlan plan = denoiser.plan(length, key);
    std::vector<int64_t> inputs(plan.inputs);
    std::vector<int64_t> targets(plan.targets);
    Corrupter(options).write(denoiser, {tokens.data(), length}, key, inputs.data(), targets.data());
    tokens.resize(length);
    ASSERT_EQ(put_back(inputs, targets), tokens) << length;
    ASSERT_EQ(inputs.back(), 1);
    ASSERT_EQ(targets.back(), 1);
  }
}

TEST(Denoising, EveryFormHoldsEveryToken) {
  std::vector<TokenId> ids(568);
  std::iota(ids.begin(), ids.end(), 2);
  std::vector<Row> rows(3);  // The middle one is filler.
  for (Row* row : {&rows.front(), &rows.back()}) {
    Piece& piece = row->pieces.emplace_back();
    piece.document.ids = ids.data();
    piece.length = piece.document.id_count = ids.size();
    row->examples.push_back({0, ids.size(), 7});
  }
  for (const int form : {0, 1, 2, 3}) {
    const std::vector<TokenId> sentinels = noise_options(false).sentinels;
    const Spec spec(Json::Object{
        {"seq_len", 512},
        {"eos", 1},
        {"layout", Json::Object{{"kind", "pad"}}},
        {"objective", Json::Object{{"targets_len", 114},
                                   {"decoder_only", form % 2 == 1},
                                   {"features", form >= 2 ? "seqio" : "transformers"}}},
        {"denoisers", Json::Array{Json::parse(R"({"rate": 1, "mean_span": 3, "noise_density": 0.15})")}},
        {"sentinels", Json::Array(sentinels.begin(), sentinels.end())}});
    size_t found = 0;
    for (const BatchArray& array : example_batcher(spec)->fill(rows).arrays) {
      const bool is_text = array.name == "input_ids" || (form == 0 && array.name == "labels") ||
                           array.name == "encoder_input_tokens" || array.name == "decoder_target_tokens";
      if (!is_text) continue;
      const std::span values(static_cast<const int64_t*>(array.data.get()), array.shape[0] * array.shape[1]);
      found += std::ranges::count_if(values, [](int64_t id) { return id >= 2 && id < kFirstSentinel; });
    }
    EXPECT_EQ(found, 2 * ids.size()) << form;
  }
}

TEST(IdsEncoder, EveryCutOrDamagedRecordIsBadOrValid) {
  const std::string whole = R"({"input_ids": [ 5,6 , 0], "labels":[-100,6,0], "attention_mask": [1,1,0]})";
  std::vector<std::string> lines = {whole};
  for (size_t at = 0; at < whole.size(); ++at) {
    lines.push_back(whole.substr(0, at));
    for (const char byte : {'[', ']', ',', '-', '9', '.', '"'}) lines.emplace_back(whole)[at] = byte;
  }
  std::vector<RawRecord> records(lines.size());
  for (size_t i = 0; i < lines.size(); ++i) records[i].bytes = lines[i];
  const IdsOptions options{{"input_ids"}, {"labels"}, {"attention_mask"}, {}, 10, std::nullopt, 0, -100, {}};
  const EncodedRecords encoded = ids_encoder(options)->encode(records, {});
  ASSERT_EQ(encoded.ids.size(), records.size());
  EXPECT_EQ(encoded.loss.size(), encoded.ids.values.size());
  EXPECT_EQ(std::vector(encoded.ids[0].begin(), encoded.ids[0].end()), (std::vector<TokenId>{5, 6}));
  EXPECT_LT(std::ranges::max(encoded.ids.values), 10U);
  EXPECT_GT(encoded.errors.size(), records.size() / 2);
}

}  // namespace
}  // namespace tokenloom
