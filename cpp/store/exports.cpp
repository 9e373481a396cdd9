#include "store/exports.hpp"

#include "store/megatron.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

int32_t narrow_length(uint64_t tokens) {
  if (tokens > INT32_MAX)
    throw DataError("this format cannot hold a document of 2^31 tokens. Use --format store.");
  return static_cast<int32_t>(tokens);
}

template <typename T>
void append_value(std::string& bytes, T value) {
  bytes += bytes_of(std::span(&value, 1));
}

}  // namespace

void add_to_shard(const DocumentBatch& batch, ShardWriter& shard) {
  for (size_t row = 0; row < batch.entries.size(); ++row) {
    const char* ids = batch.ids.data() + batch.begin(row) * batch.id_bytes;
    shard.add({ids, batch.length(row), batch.id_bytes}, batch.entries[row]);
  }
}

MegatronIndexWriter::MegatronIndexWriter(OutputFile& file, uint64_t documents, size_t id_bytes)
    : file_(file), documents_(documents) {
  std::string header(megatron::kMagic);
  append_value(header, uint64_t{1});
  append_value(header, id_bytes == 2 ? megatron::kUint16Code : megatron::kInt32Code);
  append_value(header, documents);
  append_value(header, documents + 1);
  file_.write_at(0, header);
  file_.write_at(megatron::kHeaderBytes + 12 * documents, std::string(sizeof(uint64_t), '\0'));
}

void MegatronIndexWriter::add(const DocumentBatch& batch) {
  std::string lengths;
  std::string starts;
  std::string marks;
  for (size_t row = 0; row < batch.entries.size(); ++row) {
    append_value(lengths, narrow_length(batch.length(row)));
    append_value(starts, added_bytes_ + batch.begin(row) * batch.id_bytes);
    append_value(marks, added_ + row + 1);
  }
  file_.write_at(megatron::kHeaderBytes + 4 * added_, lengths);
  file_.write_at(megatron::kHeaderBytes + 4 * documents_ + 8 * added_, starts);
  file_.write_at(megatron::kHeaderBytes + 12 * documents_ + 8 * (added_ + 1), marks);
  added_ += batch.entries.size();
  added_bytes_ += batch.ids.size();
}

ArrowColumns arrow_columns(const DocumentBatch& batch) {
  ArrowColumns columns;
  columns.offsets.push_back(0);
  for (size_t row = 0; row < batch.entries.size(); ++row) {
    const auto tokens = static_cast<double>(batch.length(row));
    columns.offsets.push_back(narrow_length(batch.entries[row].end));
    columns.bits_per_token.push_back(tokens == 0 ? 0.0 : 8.0 * batch.entries[row].text_bytes / tokens);
  }
  return columns;
}

}  // namespace tokenloom
