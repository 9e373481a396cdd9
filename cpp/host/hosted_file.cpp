#include "host/hosted_file.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/interruption.hpp"

namespace tokenloom {

HostResponse HostedFile::download(uint64_t offset, uint64_t size) const {
  HostChannel& channel = host_->channel();
  const auto call = channel.post({.kind = HostRequest::Kind::kRange,
                                  .file = number_,
                                  .begin = offset,
                                  .size = size,
                                  .source = host_->source()});
  while (!channel.wait_for(*call, std::chrono::milliseconds(50))) check_interruption();
  HostResponse response = channel.await(*call);
  if (response.bytes.size() != size) throw DataError("the server sent too few bytes");
  return response;
}

uint64_t HostedFile::content_key() const {
  if (const uint64_t known = content_key_.load()) return known;
  const HostResponse found = download(size_ - tail_.size(), tail_.size());
  if (std::string_view(found.bytes.data(), found.bytes.size()) != tail_)
    throw DataError("the file has changed: its last bytes are not those that it was listed with");
  // With the version in the key, a damaged file that is uploaded again is not served from the disk.
  return content_key_ = hash_bytes(found.version, hash_bytes(tail_)) | 1;
}

void HostedFile::read_at(uint64_t offset, std::span<char> out) const {
  content_key();
  std::copy_n(download(offset, out.size()).bytes.data(), out.size(), out.data());
}

void HostedFile::read_pages(uint64_t offset, uint64_t size, char* out) const {
  if (size == 0) return;
  const uint64_t key = content_key();
  const uint64_t end = offset + size;
  uint64_t first_missing = size_;
  uint64_t missing_end = 0;
  for (uint64_t page = offset / sizeof(Page) * sizeof(Page); page < end; page += sizeof(Page)) {
    const uint64_t from = std::max(page, offset);
    const std::span<char> part =
        out ? std::span(out + (from - offset), std::min<uint64_t>(page + sizeof(Page), end) - from)
            : std::span<char>();
    if (cache_->read(hash_values(key, page), from - page, part)) continue;
    first_missing = std::min(first_missing, page);
    missing_end = std::min<uint64_t>(page + sizeof(Page), size_);
  }
  if (missing_end == 0) return;

  const Buffer<char> bytes = download(first_missing, missing_end - first_missing).bytes;
  for (size_t at = 0; at < bytes.size(); at += sizeof(Page)) {
    Page page{};
    std::copy_n(bytes.data() + at, std::min(sizeof(Page), bytes.size() - at), page.data());
    cache_->add(hash_values(key, first_missing + at), page);
  }
  const uint64_t from = std::max(first_missing, offset);
  if (out)
    std::copy_n(bytes.data() + (from - first_missing), std::min(missing_end, end) - from,
                out + (from - offset));
}

void HostedFile::view(uint64_t offset, size_t size, BytesVisitor visit) const {
  Buffer<char> copy;
  read_pages(offset, size, copy.spare(size + 1));  // Never null.
  visit(copy.data());
}

}  // namespace tokenloom
