#include "order/indexed/index_table.hpp"

#include <algorithm>
#include <fstream>
#include <numeric>

#include "base/hash.hpp"
#include "store/output_file.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {
namespace {

constexpr uint64_t kDocumentsPerJob = 1 << 16;

uint64_t checksum_of(std::span<const uint64_t> amounts, uint64_t key) {
  return hash_bytes(bytes_of(amounts), key);
}

bool read_amounts(const std::string& path, uint64_t key, std::vector<uint64_t>& amounts) {
  std::ifstream file(path, std::ios::binary);
  uint64_t checksum = 0;
  file.read(reinterpret_cast<char*>(&checksum), sizeof checksum);
  file.read(reinterpret_cast<char*>(amounts.data()),
            static_cast<std::streamsize>(amounts.size() * sizeof checksum));
  return file && checksum == checksum_of(amounts, key);
}

void write_amounts(const std::string& path, uint64_t key, std::span<const uint64_t> amounts) {
  const uint64_t checksum = checksum_of(amounts, key);
  try {
    OutputFile file(path);
    file.append(bytes_of(std::span(&checksum, 1)));
    file.append(bytes_of(amounts));
    file.publish();
  } catch (const DataError&) {
    return;  // Without the cache, the next run measures again.
  }
}

void measure_amounts(const Source& source, const IndexPass& pass, Workers& workers,
                     std::span<uint64_t> amounts) {
  const uint64_t size = source.documents->size();
  const uint64_t per_job = std::max(kDocumentsPerJob, pass.group_size);
  const auto measure = [&](uint64_t begin) {
    workers.check_cancelled();
    const uint64_t end = std::min(size, begin + per_job);
    source.documents->fetch_index(begin, end - begin);
    for (uint64_t first = begin; first < end; first += pass.group_size) {
      pass.measure(first, std::min(end, first + pass.group_size),
                   amounts.subspan(first / pass.group_size * pass.columns, pass.columns));
    }
  };
  // A pool of its own, whose end waits for the jobs that refer to this frame.
  WorkerPool pool(source.documents->is_remote() ? 16 : workers.encoding.max_threads(), "tl-index");
  std::vector<std::future<void>> jobs;
  for (uint64_t begin = 0; begin < size; begin += per_job)
    jobs.push_back(pool.submit([&measure, begin] { measure(begin); }));
  for (auto& job : jobs) job.get();
}

}  // namespace

std::vector<std::vector<uint64_t>> index_table(const Source& source, const IndexPass& pass,
                                               Workers& workers) {
  const uint64_t groups = (source.documents->size() + pass.group_size - 1) / pass.group_size;
  const uint64_t key = hash_values(pass.key, pass.group_size, pass.columns);
  const std::string path = source.table_path + "-" + std::to_string(key);
  std::vector<uint64_t> amounts(groups * pass.columns);
  if (source.table_path.empty() || !read_amounts(path, key, amounts)) {
    std::ranges::fill(amounts, 0);
    measure_amounts(source, pass, workers, amounts);
    if (!source.table_path.empty()) write_amounts(path, key, amounts);
  }
  std::vector<std::vector<uint64_t>> totals(pass.columns, {0});
  for (size_t i = 0; i < amounts.size(); ++i) {
    std::vector<uint64_t>& column = totals[i % pass.columns];
    column.push_back(column.back() + amounts[i]);
  }
  return totals;
}

}  // namespace tokenloom
