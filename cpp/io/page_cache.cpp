#include "io/page_cache.hpp"

#include <algorithm>

namespace tokenloom {

bool PageCache::read(uint64_t key, size_t offset, std::span<char> out) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto place = places_.find(key); place != places_.end()) {
      pages_.splice(pages_.begin(), pages_, place->second);
      std::copy_n(pages_.front().second.data() + offset, out.size(), out.data());
      return true;
    }
  }
  Page page;
  if (!disk_ || !disk_->read(key, page)) return false;
  keep_in_memory(key, page);
  std::copy_n(page.data() + offset, out.size(), out.data());
  return true;
}

void PageCache::add(uint64_t key, const Page& page) {
  keep_in_memory(key, page);
  if (disk_) disk_->write(key, page);
}

void PageCache::keep_in_memory(uint64_t key, const Page& page) {
  const std::lock_guard lock(mutex_);
  if (places_.contains(key)) return;
  if (pages_.size() == most_pages_) {
    places_.erase(pages_.back().first);
    pages_.pop_back();
  }
  pages_.emplace_front(key, page);
  places_[key] = pages_.begin();
}

void PageCache::release() {
  const std::lock_guard lock(mutex_);
  places_.clear();
  pages_.clear();
}

}  // namespace tokenloom
