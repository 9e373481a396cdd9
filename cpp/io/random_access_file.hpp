#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "io/byte_stream.hpp"

namespace tokenloom {

// Refers to a function that takes a pointer to some bytes. Unlike std::function, it never allocates.
class BytesVisitor {
 public:
  template <typename Function>
  BytesVisitor(const Function& function)  // NOLINT(google-explicit-constructor)
      : function_(&function),
        call_([](const void* held, const char* bytes) { (*static_cast<const Function*>(held))(bytes); }) {}

  void operator()(const char* bytes) const { call_(function_, bytes); }

 private:
  const void* function_;
  void (*call_)(const void*, const char*);
};

// The bytes of a file that must not change, wherever it lies. Thread-safe. Its errors give the cause but not
// the file, which its users name in their own terms. Precondition: every range lies within size().
class RandomAccessFile {
 public:
  virtual ~RandomAccessFile() = default;

  virtual uint64_t size() const = 0;
  // Fills `out`, and keeps nothing in memory. Throws DataError if it cannot, or if the file has changed.
  virtual void read_at(uint64_t offset, std::span<char> out) const = 0;

  // For many small reads at random: shows the bytes to `visit`, in place if they are mapped or cached. They
  // are aligned at least as `offset` is, up to 8. `visit` may first be shown wrong bytes and then be called
  // again, so it must do nothing but compute from them.
  virtual void view(uint64_t offset, size_t size, BytesVisitor visit) const {
    view_copy(offset, size, visit);
  }
  // A hint that the range will soon be viewed.
  virtual void prefetch(uint64_t /*offset*/, size_t /*size*/) const {}
  // Waits until the range can be viewed without waiting for a network.
  virtual void fetch(uint64_t /*offset*/, uint64_t /*size*/) const {}
  // Gives up what view() keeps in memory. The file can still be read.
  virtual void release() const {}
  // As view(), through read_at().
  void view_copy(uint64_t offset, size_t size, BytesVisitor visit) const;
};

template <typename T>
std::span<char> writable_bytes(std::span<T> items) {
  return {reinterpret_cast<char*>(items.data()), items.size_bytes()};
}

// Reads a file from `offset` to its end.
std::unique_ptr<ByteStream> stream_from(std::shared_ptr<const RandomAccessFile> file, uint64_t offset);

}  // namespace tokenloom
