#include "tokenizer/piecewise_model.hpp"

#include "tokenizer/cache/word_cache.hpp"
#include "tokenizer/regex/piece_walker.hpp"

namespace tokenloom {
namespace {

struct PiecewiseModel final : Model {
  std::unique_ptr<ModelEncoder> make_encoder() const override;

  std::shared_ptr<const regex::Pretokenizer> pretokenizer;
  NormalizerPtr preparation;
  std::unique_ptr<const Model> inner;
};

class PiecewiseEncoder final : public ModelEncoder, WordEncoder {
 public:
  explicit PiecewiseEncoder(const PiecewiseModel& model)
      : preparation_(model.preparation.get()),
        inner_(model.inner->make_encoder()),
        walker_(*model.pretokenizer) {}

  void encode(std::string_view text, Buffer<TokenId>& ids) override {
    walker_.walk(
        text, chunk_,
        [&](const Chunk::Masks& starts, size_t size) {
          cache_.encode(chunk_.data(), chunk_.list_bounds(starts, size), *this, ids);
        },
        [&](std::string_view piece) {
          encode_piece(piece, ids);
          prepared_ = {};  // The piece may have been huge.
        });
  }

 private:
  void encode_piece(std::string_view piece, Buffer<TokenId>& ids) {
    prepared_.clear();
    inner_->encode(preparation_ == nullptr ? piece : preparation_->normalize(piece, prepared_), ids);
  }

  void encode_words(std::span<const std::string_view> pieces, Ragged<TokenId>& ids) override {
    for (const std::string_view piece : pieces) {
      encode_piece(piece, ids.values);
      ids.close_row();
    }
  }

  const Normalizer* preparation_;
  std::unique_ptr<ModelEncoder> inner_;
  regex::PieceWalker walker_;
  Chunk chunk_;
  WordCache cache_;
  Buffer<char> prepared_;
};

std::unique_ptr<ModelEncoder> PiecewiseModel::make_encoder() const {
  return std::make_unique<PiecewiseEncoder>(*this);
}

}  // namespace

std::unique_ptr<Model> make_piecewise_model(std::shared_ptr<const regex::Pretokenizer> pretokenizer,
                                            NormalizerPtr preparation, std::unique_ptr<const Model> model) {
  auto piecewise = std::make_unique<PiecewiseModel>();
  piecewise->pretokenizer = std::move(pretokenizer);
  piecewise->preparation = std::move(preparation);
  piecewise->inner = std::move(model);
  return piecewise;
}

}  // namespace tokenloom
