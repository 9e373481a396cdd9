#include "survey/record_blocks.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

namespace tokenloom {
namespace {

struct OpenSplit {
  size_t input = 0;
  size_t split = 0;
  std::unique_ptr<RecordReader> reader;
  uint64_t reported_bytes = 0;
};

// Lends out splits, each to one thread at a time. It starts a new one only if all that have begun are lent.
class SplitLender {
 public:
  explicit SplitLender(std::span<const RecordInput* const> inputs) : inputs_(inputs) {}

  std::optional<OpenSplit> borrow() {
    std::unique_lock lock(mutex_);
    while (input_ < inputs_.size() && (!inputs_[input_] || split_ == inputs_[input_]->split_count())) {
      ++input_;
      split_ = 0;
    }
    if (idle_.empty() && input_ < inputs_.size()) idle_.push_back({input_, split_++, nullptr});
    returned_.wait(lock, [this] { return !idle_.empty() || lent_ == 0; });
    if (idle_.empty()) return std::nullopt;
    ++lent_;
    OpenSplit open = std::move(idle_.front());
    idle_.pop_front();
    return open;
  }

  // Nothing for a split that has ended or failed.
  void give_back(std::optional<OpenSplit> open) {
    const std::lock_guard lock(mutex_);
    if (open) idle_.push_back(std::move(*open));
    --lent_;
    returned_.notify_all();
  }

 private:
  const std::span<const RecordInput* const> inputs_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::deque<OpenSplit> idle_;
  size_t lent_ = 0;
  size_t input_ = 0;  // The next split to start.
  size_t split_ = 0;
};

bool read_block(const RecordInput& input, OpenSplit& open, RecordBlock& block, JobControl& control) {
  control.workers.check_cancelled();
  if (!open.reader) open.reader = input.open(open.split, {});
  const bool has_block = open.reader->read(block);
  const uint64_t bytes =
      std::min(has_block ? open.reader->stored_bytes_read() : UINT64_MAX, input.stored_bytes(open.split));
  control.done += bytes - std::exchange(open.reported_bytes, bytes);
  return has_block;
}

}  // namespace

void visit_records(std::span<const RecordInput* const> inputs, JobControl& control,
                   const BlockVisitor& visit) {
  SplitLender lender(inputs);
  control.in_parallel(control.threads(), false, [&](uint64_t /*thread*/) {
    while (std::optional<OpenSplit> open = lender.borrow()) {
      const size_t input = open->input;
      const size_t split = open->split;
      RecordBlock block;
      try {
        if (!read_block(*inputs[input], *open, block, control)) open.reset();
      } catch (...) {
        lender.give_back(std::nullopt);
        throw;
      }
      const bool has_block = open.has_value();
      lender.give_back(std::move(open));
      if (has_block) visit(input, split, block.records);
    }
  });
}

void visit_outcomes(const Source& source, size_t split, std::span<const RawRecord> records,
                    const EncodedRecords& encoded, bool skips,
                    const std::function<void(size_t row, uint64_t line)>& visit) {
  for (size_t row = 0, record = 0; row < encoded.outcomes.size(); ++row) {
    const RecordOutcome& outcome = encoded.outcomes[row];
    const uint64_t line = records[record].line;
    if (outcome.status == RecordOutcome::Status::kBad && !skips) {
      throw DataError(source.locate({split, line}) + ": " + encoded.errors[outcome.error] +
                      " (`on_error: skip` leaves such records out)");
    }
    visit(row, line);
    record += !outcome.continues;
  }
}

uint64_t stored_bytes(const RecordInput& input) {
  uint64_t bytes = 0;
  for (size_t split = 0; split < input.split_count(); ++split) bytes += input.stored_bytes(split);
  return bytes;
}

}  // namespace tokenloom
