#include "tokenizer_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tokenloom::fuzz::check_tokenizer({data, size}, tokenloom::load_tokenizer_json);
  return 0;
}
