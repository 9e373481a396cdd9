#pragma once

#include <memory>
#include <string_view>

#include "tokenloom/buffer.hpp"
#include "tokenloom/token_id.hpp"

namespace tokenloom {

// One thread's cache and scratch space for a Model, which must outlive it.
class ModelEncoder {
 public:
  virtual ~ModelEncoder() = default;

  // Appends the ids of one stretch of valid UTF-8 between added tokens. Reads nothing outside `text`.
  virtual void encode(std::string_view text, Buffer<TokenId>& ids) = 0;
};

// A pre-tokenizer and a subword model, fused because the speed comes from running them together. Immutable.
class Model {
 public:
  virtual ~Model() = default;
  virtual std::unique_ptr<ModelEncoder> make_encoder() const = 0;
};

// A model, and the same without its pieces that are special tokens. The second is null if it can yield none.
struct ModelPair {
  std::unique_ptr<const Model> model;
  std::unique_ptr<const Model> plain_model;
};

}  // namespace tokenloom
