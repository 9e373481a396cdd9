#include "rows/record_rows.hpp"

#include "rows/layouts.hpp"
#include "tokenloom/json.hpp"

namespace tokenloom {
namespace {

class RecordRows final : public RowFormat {
 public:
  Fit fit() const override { return {}; }

  std::unique_ptr<Layout> open(Mixer& mixer, const LayoutPosition& /*from*/) const override {
    return open_single(mixer);
  }

  Batch collate(std::span<const Row> rows) const override {
    Batch batch;
    std::string& out = batch.records;
    out += '[';
    for (const Row& row : rows) {
      if (row.pieces.empty()) continue;
      if (out.size() > 1) out += ',';
      const RawRecord& record = *row.pieces[0].document.record;
      if (record.kind == RawRecord::Kind::kJson) {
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

std::shared_ptr<const RowFormat> record_rows() { return std::make_shared<RecordRows>(); }

}  // namespace tokenloom
