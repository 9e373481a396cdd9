// Shuffled, packed batches from JSON Lines, with no Python: batches TOKENIZER_JSON FILE...

#include <iostream>
#include <string>
#include <vector>

#include "tokenloom/causal_rows.hpp"
#include "tokenloom/files.hpp"
#include "tokenloom/loader.hpp"
#include "tokenloom/text_encoder.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tl = tokenloom;

namespace {

constexpr size_t kSeqLen = 64;

void print_batches(const std::string& tokenizer_file, const std::vector<std::string>& files) {
  const auto tokenizer = tl::open_tokenizer(tokenizer_file);
  const std::string_view end_of_text[] = {"<|endoftext|>"};
  tl::EncodedTexts eos;
  tokenizer->encode(end_of_text, tl::SpecialText::kMatch, eos);

  tl::LoaderOptions options;
  tl::Source& source = options.sources.emplace_back();
  source.name = "text";
  source.input = tl::open_local_files(files);
  source.encoder = std::make_shared<tl::TextEncoder>(tokenizer, tl::TextOptions{});
  source.eos = eos.ids[0][0];

  tl::CausalOptions rows;
  rows.seq_len = kSeqLen;
  rows.pad_id = *source.eos;
  options.format = tl::causal_rows(rows);
  options.batch_size = 4;
  options.threads = 2;

  tl::Loader loader(options);
  for (tl::Step step = loader.next(); step.kind != tl::Step::Kind::kEnd; step = loader.next()) {
    if (step.kind != tl::Step::Kind::kBatch) continue;
    const int64_t* ids = step.batch["input_ids"];
    const std::vector<tl::TokenId> first_row(ids, ids + kSeqLen);
    std::cout << step.position->row
              << " rows so far: " << tl::Json(tokenizer->decode(first_row, false)).dump() << '\n';
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 3) {
    std::cerr << "usage: batches TOKENIZER_JSON FILE...\n";
    return 2;
  }
  try {
    print_batches(arguments[1], {arguments + 2, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
