#include "base/random.hpp"
#include "tokenloom/row.hpp"

namespace tokenloom {

bool Fit::apply(Document& document) const {
  document.begin = 0;
  document.length = document.full_length();
  if (document.unlabelled || document.is_pair) return document.full_width() <= limit;
  if (targets_limit > 0) {
    const uint64_t inputs = document.annotation.second;
    document.length = std::min(inputs, limit) + std::min(document.length - inputs, targets_limit);
    return true;
  }
  const bool kept = overflow == Overflow::kKeep || (!exempt.empty() && exempt[document.source]);
  if (document.length > limit && !kept) {
    if (overflow == Overflow::kDrop) return false;
    if (overflow == Overflow::kCrop) {
      document.begin = Random(hash_values(document.key, Purpose::kCrop)).below(document.length - limit + 1);
    }
    document.length = limit;
  }
  // Nothing predicts the first token, so a loss there alone is none.
  return !document.is_masked() || document.has_any_loss(document.begin + 1, document.begin + document.length);
}

}  // namespace tokenloom
