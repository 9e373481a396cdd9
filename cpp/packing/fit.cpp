#include "base/random.hpp"
#include "tokenloom/row.hpp"

namespace tokenloom {

bool Fit::apply(Document& document) const {
  document.begin = 0;
  document.length = document.full_length();
  if (document.unlabelled) return document.length <= limit;
  const bool kept = overflow == Overflow::kKeep || (!exempt.empty() && exempt[document.source]);
  if (document.length > limit && !kept) {
    if (overflow == Overflow::kDrop) return false;
    if (overflow == Overflow::kCrop) {
      document.begin = Random(hash_values(document.key, Purpose::kCrop)).below(document.length - limit + 1);
    }
    document.length = limit;
  }
  if (document.loss == nullptr) return true;
  // Nothing predicts the first token, so a loss there alone is none.
  for (uint64_t position = document.begin + document.length; position-- > document.begin + 1;) {
    if (document.has_loss(position)) return true;
  }
  return false;
}

}  // namespace tokenloom
