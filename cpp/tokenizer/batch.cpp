#include "tokenizer/batch.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>

#include "base/interruption.hpp"
#include "base/worker_pool.hpp"
#include "unicode/utf8.hpp"

namespace tokenloom {
namespace {

constexpr size_t kChunkUnits = 128 << 10;

template <typename Unit>
char* transcode(const Unit* at, const Unit* end, char* out) {
  constexpr int kBlock = 16;
  const auto put = [&out](char32_t code_point) {
    if (code_point < 0x80) {
      *out++ = static_cast<char>(code_point);
    } else if (code_point >> 11 == 0 || code_point > 0xFFFF) {
      out = utf8::encode(code_point, out);
    } else {
      if (code_point >> 11 == 0xD800 >> 11) code_point = 0xFFFD;
      *out++ = static_cast<char>(0xE0 | code_point >> 12);
      *out++ = static_cast<char>(0x80 | (code_point >> 6 & 0x3F));
      *out++ = static_cast<char>(0x80 | (code_point & 0x3F));
    }
  };
  while (end - at >= kBlock) {
    // Written so that compilers turn it into a few vector instructions.
    Unit units[kBlock];
    std::memcpy(units, at, sizeof units);
    uint64_t words[sizeof units / 8];
    std::memcpy(words, at, sizeof words);
    uint64_t any = 0;
    for (const uint64_t word : words) any |= word;
    constexpr uint64_t kAsciiBits = ~uint64_t{0} / static_cast<Unit>(-1) * 0x7F;
    if ((any & ~kAsciiBits) == 0) {
      for (int index = 0; index < kBlock; ++index) out[index] = static_cast<char>(units[index]);
      out += kBlock;
    } else {
      for (const Unit unit : units) put(unit);
    }
    at += kBlock;
  }
  while (at != end) put(*at++);
  return out;
}

template <typename Unit>
std::string_view transcode(const WideText& text, Buffer<char>& scratch) {
  const auto* units = static_cast<const Unit*>(text.units);
  char* const out = scratch.spare(text.size * std::min<size_t>(sizeof(Unit) + 1, 4));
  return {out, transcode(units, units + text.size, out)};
}

// Page faults would otherwise take as long as the tokenizing.
void reserve_huge_pages(Buffer<TokenId>& ids, size_t count) {
  ids.spare(count);
#ifdef MADV_HUGEPAGE
  const size_t bytes = ids.capacity() * sizeof(TokenId);
  if (bytes < 4 << 20) return;
  const size_t lead = reinterpret_cast<uintptr_t>(ids.data()) % sysconf(_SC_PAGESIZE);
  madvise(reinterpret_cast<char*>(ids.data()) - lead, bytes + lead, MADV_HUGEPAGE);
#endif
}

// Threads take chunks of texts in turn. Whichever finishes the oldest one appends all that are ready.
class BatchJob {
 public:
  BatchJob(const Tokenizer& tokenizer, std::span<const WideText> texts, SpecialText special_text)
      : tokenizer_(tokenizer), special_text_(special_text) {
    size_t begin = 0;
    size_t units = 0;
    for (size_t end = 1; end <= texts.size(); ++end) {
      units += texts[end - 1].size + 16;
      if (units < kChunkUnits && end < texts.size()) continue;
      chunks_.push_back({texts.subspan(begin, end - begin), units});
      units_left_ += std::exchange(units, 0);
      begin = end;
    }
    result_.ids.offsets.reserve(texts.size() + 1);
  }

  size_t chunks() const { return chunks_.size(); }
  Ragged<TokenId> take_result() { return std::move(result_.ids); }

  void work_alone() {
    Buffer<char> scratch;
    for (const Chunk& chunk : chunks_) {
      const size_t before = result_.ids.values.size();
      encode(chunk, scratch, result_);
      make_room(chunk, result_.ids.values.size() - before);
      check_interruption();
    }
  }

  void work_with_others() {
    Buffer<char> scratch;
    EncodedTexts encoded;
    for (size_t index = 0; (index = next_chunk_++) < chunks_.size(); check_interruption()) {
      encoded.ids.clear();
      encoded.has_special_text.clear();
      encode(chunks_[index], scratch, encoded);
      hand_in(index, encoded);
    }
  }

 private:
  struct Chunk {
    std::span<const WideText> texts;
    size_t units;
  };

  void encode(const Chunk& chunk, Buffer<char>& scratch, EncodedTexts& out) const {
    for (const WideText& wide : chunk.texts) {
      const std::string_view text = to_utf8(wide, scratch);
      tokenizer_.encode({&text, 1}, special_text_, out);
    }
  }

  // Reserves for the rest at the rate so far. Pages that are never touched cost nothing.
  void make_room(const Chunk& chunk, size_t tokens) {
    units_left_ -= chunk.units;
    units_done_ += chunk.units;
    tokens_done_ += tokens;
    Buffer<TokenId>& ids = result_.ids.values;
    if (units_left_ == 0 || ids.capacity() - ids.size() >= 4 * kChunkUnits) return;
    const double rate = static_cast<double>(tokens_done_) / static_cast<double>(units_done_);
    reserve_huge_pages(ids,
                       static_cast<size_t>(1.5 * rate * static_cast<double>(units_left_)) + 8 * kChunkUnits);
  }

  // Leaves `encoded` with some spent buffers to use again.
  void hand_in(size_t index, EncodedTexts& encoded) {
    std::unique_lock lock(mutex_);
    finished_.emplace(index, std::exchange(encoded, {}));
    while (auto ready = finished_.extract(appended_)) {
      lock.unlock();
      const Ragged<TokenId>& rows = ready.mapped().ids;
      const size_t start = result_.ids.values.size();
      result_.ids.values.append(rows.values);
      for (size_t row = 1; row <= rows.size(); ++row)
        result_.ids.offsets.push_back(start + rows.offsets[row]);
      make_room(chunks_[ready.key()], rows.values.size());
      lock.lock();
      ++appended_;
      spent_.push_back(std::move(ready.mapped()));
    }
    if (spent_.empty()) return;
    encoded = std::move(spent_.back());
    spent_.pop_back();
  }

  const Tokenizer& tokenizer_;
  const SpecialText special_text_;
  std::vector<Chunk> chunks_;
  std::atomic<size_t> next_chunk_ = 0;

  std::mutex mutex_;
  std::map<size_t, EncodedTexts> finished_;
  std::vector<EncodedTexts> spent_;
  size_t appended_ = 0;

  // Only the thread that holds chunk `appended_` touches these.
  EncodedTexts result_;
  size_t units_left_ = 0;
  size_t units_done_ = 0;
  size_t tokens_done_ = 0;
};

}  // namespace

std::string_view to_utf8(const WideText& text, Buffer<char>& scratch) {
  switch (text.encoding) {
    case WideText::Encoding::kLatin1:
      return transcode<uint8_t>(text, scratch);
    case WideText::Encoding::kUcs2:
      return transcode<uint16_t>(text, scratch);
    case WideText::Encoding::kUcs4:
      return transcode<uint32_t>(text, scratch);
    default:
      return {static_cast<const char*>(text.units), text.size};
  }
}

Ragged<TokenId> encode_batch(const Tokenizer& tokenizer, std::span<const WideText> texts,
                             SpecialText special_text, size_t threads) {
  BatchJob job(tokenizer, texts, special_text);
  threads = std::min(threads, job.chunks());
  if (threads <= 1) {
    job.work_alone();
    return job.take_result();
  }
  WorkerPool pool(threads - 1);
  std::vector<std::future<void>> others;
  while (others.size() < threads - 1) others.push_back(pool.submit([&job] { job.work_with_others(); }));
  job.work_with_others();
  for (std::future<void>& other : others) {
    while (other.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) check_interruption();
    other.get();
  }
  return job.take_result();
}

}  // namespace tokenloom
