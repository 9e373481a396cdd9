#include "tokenizer/cache/huge_array.hpp"

#include <sys/mman.h>

#include <new>

namespace tokenloom {

std::shared_ptr<void> map_huge_pages(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t wanted = (bytes + kHugePage - 1) / kHugePage * kHugePage;
  const size_t mapped = wanted + kHugePage;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (base == MAP_FAILED) throw std::bad_alloc();
  void* aligned = base;
  size_t space = mapped;
  std::align(kHugePage, wanted, aligned, space);
#ifdef MADV_HUGEPAGE
  if (bytes >= kHugePage / 8) madvise(aligned, wanted, MADV_HUGEPAGE);
#endif
  return {aligned, [base, mapped](void* /*aligned*/) { munmap(base, mapped); }};
}

}  // namespace tokenloom
