#include "store/flat_files.hpp"

#include <algorithm>
#include <cstring>

#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

// A document belongs to the file in which it starts, so an IdPlace counts from that file's first document,
// and may point into the files after it.
class FlatDocuments final : public TokenDocuments {
 public:
  FlatDocuments(const std::vector<FlatFile>& files, size_t stored_bytes, MappedFile::Access access,
                ValidIds valid)
      : TokenDocuments(std::move(valid)), stored_bytes_(stored_bytes) {
    FileStart end;
    for (const FlatFile& file : files) {
      parts_.push_back(
          {file, map_local_file(file.path, access), map_local_file(file.edges_path, access), end.id});
      const Part& part = parts_.back();
      if (part.ids->size() != file.header_bytes + file.tokens * stored_bytes)
        reject(part, "its size has changed");
      if (part.edges->size() < file.edges * sizeof(uint64_t)) reject_edges(part);
      starts_.push_back({end.document, end.id + (file.continues ? edge(part, 1) : 0)});
      end = {end.document + file.edges - file.continues, end.id + file.tokens};
    }
    starts_.push_back(end);
    // The document before a file that starts none goes on through it.
    for (size_t file = parts_.size(); file-- > 0;) {
      if (starts_[file].document == starts_[file + 1].document) starts_[file] = starts_[file + 1];
    }
    FlatDocuments::release();
  }

  uint64_t size() const override { return starts_.back().document; }
  uint64_t token_count() const override { return starts_.back().id; }
  size_t id_bytes() const override { return stored_bytes_ <= 2 ? 2 : 4; }
  std::vector<FileStart> file_starts() const override { return starts_; }

  StoredDocument document(uint64_t index) const override {
    const size_t file = file_of(index);
    const Part& part = parts_[file];
    const uint64_t number = index - starts_[file].document + part.listed.continues;
    const uint64_t begin = part.first_id + edge(part, number);
    const uint64_t end =
        number + 1 < part.listed.edges ? part.first_id + edge(part, number + 1) : starts_[file + 1].id;
    if (begin >= end || begin < starts_[file].id) reject_edges(part);
    return {{index, file, begin - starts_[file].id}, end - begin, 0};
  }

  std::string locate(uint64_t index) const override {
    const size_t file = file_of(index);
    return "document " + std::to_string(index - starts_[file].document) + " of " + parts_[file].listed.path;
  }

  void prefetch_ids(IdPlace from, uint64_t count) const override {
    const Part& part = parts_[from.file];
    const uint64_t first = starts_[from.file].id + from.id - part.first_id;
    if (first + count <= part.listed.tokens)
      part.ids->prefetch(offset_of(part, first), count * stored_bytes_);
  }

  void release() const override {
    for (const Part& part : parts_) {
      part.ids->release();
      part.edges->release();
    }
  }

 private:
  struct Part {
    FlatFile listed;
    std::unique_ptr<const RandomAccessFile> ids;
    std::unique_ptr<const RandomAccessFile> edges;
    uint64_t first_id;  // Among all the files' ids.
  };

  [[noreturn]] static void reject(const Part& part, const std::string& cause) {
    throw DataError(part.listed.path + ": the file is damaged or was replaced: " + cause + ".");
  }

  [[noreturn]] static void reject_edges(const Part& part) {
    throw DataError(part.listed.edges_path + ", which lists the documents of " + part.listed.path +
                    ", is damaged or was removed. Delete it and start again.");
  }

  // Where a file's documents start, and then its end.
  static uint64_t edge(const Part& part, uint64_t number) {
    uint64_t id = part.listed.tokens;
    if (number == part.listed.edges) return id;
    try {
      part.edges->view(number * sizeof id, sizeof id,
                       [&id](const char* bytes) { std::memcpy(&id, bytes, sizeof id); });
    } catch (const DataError&) {
      reject_edges(part);
    }
    if (id >= part.listed.tokens) reject_edges(part);
    return id;
  }

  size_t file_of(uint64_t index) const {
    return static_cast<size_t>(std::ranges::upper_bound(starts_, index, {}, &FileStart::document) -
                               starts_.begin()) -
           1;
  }

  uint64_t offset_of(const Part& part, uint64_t id) const {
    return part.listed.header_bytes + id * stored_bytes_;
  }

  void view_part(const Part& part, uint64_t first, uint64_t count, BytesVisitor visit) const {
    try {
      part.ids->view(offset_of(part, first), count * stored_bytes_, visit);
    } catch (const DataError& error) {
      reject(part, error.what());
    }
  }

  void view_ids(IdPlace from, uint64_t count, BytesVisitor visit) const override {
    const Part* part = &parts_[from.file];
    uint64_t first = starts_[from.file].id + from.id - part->first_id;
    const size_t width = id_bytes();
    if (stored_bytes_ == width && first + count <= part->listed.tokens)
      return view_part(*part, first, count, visit);

    std::vector<char> joined(count * width + 1);
    for (uint64_t done = 0; done < count; ++part) {
      const uint64_t skipped = std::min(first, part->listed.tokens);
      const uint64_t taken = std::min(count - done, part->listed.tokens - skipped);
      view_part(*part, skipped, taken, [&](const char* ids) {
        for (uint64_t i = 0; i < taken; ++i)
          std::memcpy(&joined[(done + i) * width], ids + i * stored_bytes_, std::min(width, stored_bytes_));
      });
      first -= skipped;
      done += taken;
    }
    visit(joined.data());
  }

  size_t stored_bytes_;
  std::vector<Part> parts_;
  std::vector<FileStart> starts_;
};

}  // namespace

std::shared_ptr<const TokenDocuments> open_flat_files(const std::vector<FlatFile>& files, size_t stored_bytes,
                                                      MappedFile::Access access, ValidIds valid) {
  return std::make_shared<const FlatDocuments>(files, stored_bytes, access, std::move(valid));
}

}  // namespace tokenloom
