#include "batching/batcher.hpp"

namespace tokenloom {
namespace {

class RecordBatcher final : public Batcher {
 public:
  Batch fill(std::span<const Row> rows) const override {
    Batch batch;
    std::string& out = batch.records;
    out += '[';
    for (const Row& row : rows) {
      if (row.pieces.empty()) continue;
      if (out.size() > 1) out += ',';
      const RawRecord& record = *row.pieces[0].document.record;
      if (const std::string_view rewritten = row.pieces[0].document.kept; !rewritten.empty()) {
        out += rewritten;
      } else if (record.kind == RawRecord::Kind::kJson) {
        out += record.bytes;
      } else {
        out += Json(Json::Object{{"text", std::string(record.bytes)}}).dump();
      }
    }
    out += ']';
    return batch;
  }
};

}  // namespace

std::shared_ptr<const Batcher> record_batcher() { return std::make_shared<RecordBatcher>(); }

}  // namespace tokenloom
