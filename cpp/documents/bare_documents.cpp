#include "documents/transform.hpp"

namespace tokenloom {
namespace {

class BareDocuments final : public DocumentTransform {
 public:
  explicit BareDocuments(const Spec& spec)
      : bos_(spec.id("bos")),
        eos_(*spec.id("eos")),
        keep_eos_(spec.option("objective")->flag("document_eos")) {}

  void apply(Document& document) const override {
    document.remove_mask();
    detach_marks(document, bos_, eos_);
    document.bos = std::nullopt;
    document.eos = keep_eos_ ? std::optional(eos_) : std::nullopt;
  }

 private:
  const std::optional<TokenId> bos_;
  const TokenId eos_;
  const bool keep_eos_;
};

}  // namespace

std::shared_ptr<const DocumentTransform> bare_documents(const Spec& spec) {
  return std::make_shared<BareDocuments>(spec);
}

}  // namespace tokenloom
