#include "store/batch_reader.hpp"

#include <algorithm>

#include "store/id_packing.hpp"

namespace tokenloom {

BatchReader::BatchReader(std::shared_ptr<const Store> store, std::optional<KeptDocuments> kept)
    : store_(std::move(store)), kept_(std::move(kept)), is_checked_(store_->shards().size()) {
  for (const Shard& shard : store_->shards()) {
    files_.emplace_back(shard.path, shard.footer.file_size(), LocalFile::Keep::kOpen);
  }
}

void BatchReader::read_at(size_t shard, uint64_t offset, std::span<char> out) const {
  const Shard& listed = store_->shards()[shard];
  if (!is_checked_[shard]) {
    listed.check_footer(files_[shard]);
    is_checked_[shard] = true;
  }
  listed.naming_errors([&] { files_[shard].read_at(offset, out); });
}

std::vector<BatchReader::Place> BatchReader::find(std::span<const uint64_t> documents) const {
  std::vector<uint64_t> in_store;
  if (kept_) {
    for (const uint64_t number : documents) in_store.push_back((*kept_)[number]);
    documents = in_store;
  }
  std::vector<Place> places;
  places.reserve(documents.size());
  Buffer<char> run;
  for (size_t at = 0; at < documents.size();) {
    const size_t number = store_->shard_of(documents[at]);
    const Shard& shard = store_->shards()[number];
    const uint64_t row = documents[at] - store_->first_document(number);
    size_t count = 1;
    while (at + count < documents.size() && documents[at + count] == documents[at] + count &&
           row + count < shard.footer.documents) {
      ++count;
    }
    // The entry before the run says where it begins.
    const size_t earlier = row > 0 ? 1 : 0;
    run.resize((earlier + count) * shard.footer.entry_bytes());
    read_at(number, shard.footer.entry_offset(row - earlier), run);
    uint64_t begin = earlier > 0 ? shard.footer.entry_at(run.data(), 0).end : 0;
    for (size_t i = 0; i < count; ++i) {
      IndexEntry entry = shard.footer.entry_at(run.data(), earlier + i);
      shard.check_span(begin, entry.end);
      entry.origin += shard.first_origin;
      places.push_back({number, begin, entry});
      begin = entry.end;
    }
    at += count;
  }
  return places;
}

DocumentBatch BatchReader::read(std::span<const Place> places, const Framing& framing) const {
  const size_t width = store_->id_bytes();
  DocumentBatch batch;
  batch.id_bytes = framing.id_bytes;
  batch.entries.reserve(places.size());
  uint64_t tokens = places.size() * (framing.prefix.size() + framing.suffix.size());
  for (const Place& place : places) tokens += place.length();
  batch.ids.spare(tokens * framing.id_bytes + 1);

  Buffer<char> run;
  for (size_t at = 0; at < places.size();) {
    const Place& first = places[at];
    size_t end = at + 1;
    while (end < places.size() && places[end].shard == first.shard &&
           places[end].begin == places[end - 1].entry.end) {
      ++end;
    }
    run.resize((places[end - 1].entry.end - first.begin) * width);
    read_at(first.shard, first.begin * width, run);
    for (; at < end; ++at) {
      const Place& place = places[at];
      pack_ids(std::span(framing.prefix), framing.id_bytes, batch.ids);
      pack_ids({run.data() + (place.begin - first.begin) * width, place.length(), width}, framing.id_bytes,
               batch.ids);
      pack_ids(std::span(framing.suffix), framing.id_bytes, batch.ids);
      batch.entries.emplace_back(place.entry).end = batch.tokens();
    }
  }
  return batch;
}

}  // namespace tokenloom
