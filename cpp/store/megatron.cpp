#include "store/megatron.hpp"

#include <algorithm>
#include <cstring>
#include <deque>

#include "base/hash.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

class Pair {
 public:
  Pair(const std::string& prefix, MappedFile::Access access)
      : prefix_(prefix), index_(prefix + ".idx", access), ids_(prefix + ".bin", access) {
    const std::string_view bytes = index_.bytes();
    if (bytes.size() < megatron::kHeaderBytes || !bytes.starts_with(megatron::kMagic) ||
        load<uint64_t>(9) != 1) {
      throw DataError(prefix + ".idx: not a Megatron index of version 1");
    }
    const auto code = load<uint8_t>(17);
    if (code != megatron::kUint16Code && code != megatron::kInt32Code) {
      throw DataError(prefix + ".idx: its ids have type code " + std::to_string(code) +
                      ", and only uint16 (8) and int32 (4) can be read");
    }
    id_bytes_ = code == megatron::kUint16Code ? 2 : 4;
    sequences_ = load<uint64_t>(18);
    marks_ = load<uint64_t>(26);
    if (std::max(sequences_, marks_) > bytes.size() || mark_offset(marks_) > bytes.size()) {
      reject("the .idx file is cut short");
    }
    if (sequences_ > 0) tokens_ = end_of(sequences_ - 1) / id_bytes_;
    // A writer that never ends a document leaves one mark: then each sequence is a document. Sequences
    // after the last mark are one more.
    documents_ = marks_ <= 1 ? sequences_ : marks_ - 1 + (first_sequence(marks_ - 1) < sequences_ ? 1 : 0);
  }

  uint64_t size() const { return documents_; }
  uint64_t tokens() const { return tokens_; }
  size_t id_bytes() const { return id_bytes_; }
  const std::string& prefix() const { return prefix_; }

  StoredDocument document(uint64_t index) const {
    const uint64_t first = first_sequence(index);
    const uint64_t stop = first_sequence(index + 1);
    if (first > stop || stop > sequences_) reject("a document lies outside the sequences");
    if (first == stop) return {ids_.bytes().data(), 0, 0};
    const uint64_t begin = start_of(first);
    uint64_t end = end_of(first);
    for (uint64_t sequence = first + 1; sequence < stop; ++sequence) {
      if (start_of(sequence) != end) reject("a document's sequences do not follow one another");
      end = end_of(sequence);
    }
    return {ids_.bytes().data() + begin, (end - begin) / id_bytes_, 0};
  }

 private:
  template <typename T>
  T load(uint64_t offset) const {
    T value;
    std::memcpy(&value, index_.bytes().data() + offset, sizeof value);
    return value;
  }

  uint64_t mark_offset(uint64_t mark) const { return megatron::kHeaderBytes + 12 * sequences_ + 8 * mark; }

  uint64_t first_sequence(uint64_t document) const {
    if (marks_ <= 1) return document;
    return document < marks_ ? load<uint64_t>(mark_offset(document)) : sequences_;
  }

  uint64_t start_of(uint64_t sequence) const {
    return load<uint64_t>(megatron::kHeaderBytes + 4 * sequences_ + 8 * sequence);
  }

  uint64_t end_of(uint64_t sequence) const {
    const uint64_t start = start_of(sequence);
    const uint64_t bytes = uint64_t{load<uint32_t>(megatron::kHeaderBytes + 4 * sequence)} * id_bytes_;
    const uint64_t limit = ids_.bytes().size();
    if (start > limit || bytes > limit - start || (start & (id_bytes_ - 1)) != 0) {
      reject("the .idx file points outside the .bin file, which may be cut short");
    }
    return start + bytes;
  }

  [[noreturn]] void reject(const char* cause) const {
    throw DataError(prefix_ + ".idx: the pair is damaged: " + cause + ". Copy or make both files again.");
  }

  std::string prefix_;
  MappedFile index_;
  MappedFile ids_;
  size_t id_bytes_ = 0;
  uint64_t sequences_ = 0;
  uint64_t marks_ = 0;  // Entries of the last array: the sequence at which each document starts.
  uint64_t documents_ = 0;
  uint64_t tokens_ = 0;
};

class MegatronDocuments final : public TokenDocuments {
 public:
  MegatronDocuments(const std::vector<std::string>& prefixes, MappedFile::Access access) {
    if (prefixes.empty()) throw DataError("no Megatron .bin/.idx pair was given");
    for (const std::string& prefix : prefixes) {
      const Pair& pair = pairs_.emplace_back(prefix, access);
      if (pair.id_bytes() != id_bytes()) {
        throw DataError(prefix + ".bin and " + prefixes[0] +
                        ".bin hold ids of different widths. Give them as separate sources.");
      }
      first_documents_.push_back(first_documents_.back() + pair.size());
      token_count_ += pair.tokens();
    }
  }

  uint64_t size() const override { return first_documents_.back(); }
  uint64_t token_count() const override { return token_count_; }
  size_t id_bytes() const override { return pairs_.front().id_bytes(); }

  StoredDocument document(uint64_t index) const override {
    const size_t pair = pair_of(index);
    return pairs_[pair].document(index - first_documents_[pair]);
  }

  uint64_t text_hash(uint64_t index) const override {
    const StoredDocument found = document(index);
    return hash_bytes({static_cast<const char*>(found.ids), found.length * id_bytes()});
  }

  std::string locate(uint64_t index) const override {
    const size_t pair = pair_of(index);
    return "document " + std::to_string(index - first_documents_[pair]) + " of " + pairs_[pair].prefix() +
           ".bin";
  }

 private:
  size_t pair_of(uint64_t index) const {
    return static_cast<size_t>(std::ranges::upper_bound(first_documents_, index) - first_documents_.begin()) -
           1;
  }

  std::deque<Pair> pairs_;
  std::vector<uint64_t> first_documents_ = {0};
  uint64_t token_count_ = 0;
};

}  // namespace

std::shared_ptr<const TokenDocuments> open_megatron(const std::vector<std::string>& prefixes,
                                                    MappedFile::Access access) {
  return std::make_shared<const MegatronDocuments>(prefixes, access);
}

}  // namespace tokenloom
