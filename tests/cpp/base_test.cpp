#include <gtest/gtest.h>

#include <set>
#include <string>

#include "base/channel.hpp"
#include "base/hash.hpp"
#include "base/random.hpp"
#include "base/worker_pool.hpp"

namespace tokenloom {
namespace {

TEST(Permutation, VisitsEveryIndexOnce) {
  for (const uint64_t size : {1, 2, 3, 63, 64, 65, 1000, 4097}) {
    const Permutation permutation(size, hash_values(size));
    std::set<uint64_t> seen;
    for (uint64_t i = 0; i < size; ++i) seen.insert(permutation[i]);
    EXPECT_EQ(seen.size(), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
}

TEST(Permutation, SmallSizesAreEven) {
  int firsts[5] = {};
  for (int key = 0; key < 10000; ++key) ++firsts[Permutation(5, hash_values(key))[0]];
  for (const int count : firsts) EXPECT_NEAR(count, 2000, 200);
}

TEST(Hash, EveryFlippedBitShows) {
  std::string bytes(77, 'x');
  std::set<uint64_t> hashes = {hash_bytes(bytes)};
  for (size_t bit = 0; bit < bytes.size() * 8; ++bit) {
    std::string flipped = bytes;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << bit % 8));
    EXPECT_TRUE(hashes.insert(hash_bytes(flipped)).second);
  }
}

TEST(Channel, ClosingCancelsAWaitingCall) {
  Channel<int, int> channel;
  WorkerPool pool(2);
  auto answered = pool.submit([&] { return channel.call(20); });
  const auto call = channel.take();
  channel.answer(*call, call->request + 1);
  EXPECT_EQ(answered.get(), 21);

  auto cancelled = pool.submit([&] { return channel.call(0); });
  ASSERT_NE(channel.take(), nullptr);
  channel.close();
  EXPECT_THROW(cancelled.get(), Cancelled);
}

}  // namespace
}  // namespace tokenloom
