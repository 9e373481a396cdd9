#pragma once

#include <atomic>
#include <string>

#include "host/host.hpp"
#include "io/page_cache.hpp"
#include "io/random_access_file.hpp"

namespace tokenloom {

// A file whose ranges the host downloads. Making one asks for nothing. Its first use checks that it ends with
// `tail`, and from then on the host refuses any other version. Waits call check_interruption().
class HostedFile final : public RandomAccessFile {
 public:
  // `number` is its place among the files of the host's source.
  HostedFile(std::shared_ptr<Host> host, std::shared_ptr<PageCache> cache, size_t number, uint64_t size,
             std::string tail)
      : host_(std::move(host)),
        cache_(std::move(cache)),
        number_(number),
        size_(size),
        tail_(std::move(tail)) {}

  uint64_t size() const override { return size_; }
  void read_at(uint64_t offset, std::span<char> out) const override;
  void view(uint64_t offset, size_t size, BytesVisitor visit) const override;
  void fetch(uint64_t offset, uint64_t size) const override { read_pages(offset, size, nullptr); }
  void release() const override { cache_->release(); }

 private:
  HostResponse download(uint64_t offset, uint64_t size) const;
  uint64_t content_key() const;
  // With at most one request. `out` may be null.
  void read_pages(uint64_t offset, uint64_t size, char* out) const;

  std::shared_ptr<Host> host_;
  std::shared_ptr<PageCache> cache_;
  size_t number_;
  uint64_t size_;
  std::string tail_;
  mutable std::atomic<uint64_t> content_key_ = 0;  // 0 before the first use.
};

}  // namespace tokenloom
