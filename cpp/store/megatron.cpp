#include "store/megatron.hpp"

#include <algorithm>

#include "store/megatron_pair.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

using megatron::Pair;

class MegatronDocuments final : public TokenDocuments {
 public:
  MegatronDocuments(std::vector<Pair> pairs, ValidIds valid)
      : TokenDocuments(std::move(valid)), pairs_(std::move(pairs)) {
    if (pairs_.empty()) throw DataError("no Megatron .bin/.idx pair was given");
    for (const Pair& pair : pairs_) {
      if (pair.id_bytes() != id_bytes()) {
        throw DataError(pair.prefix() + ".bin and " + pairs_[0].prefix() +
                        ".bin hold ids of different widths. Give them as separate sources.");
      }
      first_documents_.push_back(first_documents_.back() + pair.documents());
      token_count_ += pair.tokens();
    }
  }

  uint64_t size() const override { return first_documents_.back(); }
  uint64_t token_count() const override { return token_count_; }
  size_t id_bytes() const override { return pairs_.front().id_bytes(); }

  StoredDocument document(uint64_t index) const override {
    const size_t pair = pair_of(index);
    const Pair::Ids ids = pairs_[pair].find(index - first_documents_[pair]);
    return {{index, pair, ids.first}, ids.count, 0};
  }

  void prefetch_document(uint64_t index) const override {
    const size_t pair = pair_of(index);
    pairs_[pair].prefetch_index(index - first_documents_[pair]);
  }

  std::string locate(uint64_t index) const override {
    const size_t pair = pair_of(index);
    return "document " + std::to_string(index - first_documents_[pair]) + " of " + pairs_[pair].prefix() +
           ".bin";
  }

  void prefetch_ids(IdPlace from, uint64_t count) const override {
    pairs_[from.file].prefetch({from.id, count});
  }

  std::vector<FileStart> file_starts() const override {
    std::vector<FileStart> starts(1);
    for (const Pair& pair : pairs_)
      starts.push_back({starts.back().document + pair.documents(), starts.back().id + pair.tokens()});
    return starts;
  }

  void release() const override {
    for (const Pair& pair : pairs_) pair.release();
  }

 private:
  void view_ids(IdPlace from, uint64_t count, BytesVisitor visit) const override {
    pairs_[from.file].view({from.id, count}, visit);
  }

  size_t pair_of(uint64_t index) const {
    return static_cast<size_t>(std::ranges::upper_bound(first_documents_, index) - first_documents_.begin()) -
           1;
  }

  std::vector<Pair> pairs_;
  std::vector<uint64_t> first_documents_ = {0};
  uint64_t token_count_ = 0;
};

}  // namespace

OpenedMegatron open_megatron(const std::vector<std::string>& prefixes, MappedFile::Access access,
                             ValidIds valid) {
  OpenedMegatron opened;
  std::vector<Pair> pairs;
  for (const std::string& prefix : prefixes) {
    const uint64_t unmarked = pairs.emplace_back(prefix, access).unmarked_sequences();
    if (unmarked <= 1) continue;
    opened.warnings.push_back(
        prefix + ".idx: its marks of documents stop part-way, so the last " + std::to_string(unmarked) +
        " sequences are read as one document. If they are several, make the index again");
  }
  opened.documents = std::make_shared<const MegatronDocuments>(std::move(pairs), std::move(valid));
  return opened;
}

}  // namespace tokenloom
