#include "store/batch_reader.hpp"

#include <algorithm>

#include "store/id_packing.hpp"

namespace tokenloom {

BatchReader::BatchReader(std::shared_ptr<const Store> store)
    : store_(std::move(store)), is_checked_(store_->shards().size()) {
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
  std::vector<Place> places;
  places.reserve(documents.size());
  std::vector<IndexEntry> run;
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
    run.assign(count + 1, {});
    const size_t missing = row == 0 ? 1 : 0;
    read_at(number, shard.footer.index_offset() + (row + missing - 1) * sizeof(IndexEntry),
            writable_bytes(std::span(run).subspan(missing)));
    for (size_t i = 1; i <= count; ++i) {
      shard.check_span(run[i - 1].end, run[i].end);
      run[i].origin += shard.first_origin;
      places.push_back({number, run[i - 1].end, run[i]});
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
