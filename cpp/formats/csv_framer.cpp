#include <algorithm>
#include <string>
#include <utility>

#include "formats/csv_header.hpp"
#include "formats/framer.hpp"
#include "json/json_writer.hpp"

namespace tokenloom {
namespace {

using Kind = RawRecord::Kind;

class CsvFramer : public Framer {
 public:
  CsvFramer(CsvHeader header, bool resumed, const WantedFields& fields)
      : header_(std::move(header)), header_left_(resumed ? 0 : header_.size), width_(header_.names.size()) {
    while (width_ > 1 && header_.names[width_ - 1].empty()) --width_;
    for (const FieldNames& names : fields.value_or(std::vector<FieldNames>{})) {
      const auto name =
          std::ranges::find_if(names, [this](const auto& one) { return header_.find(one).has_value(); });
      if (name != names.end()) columns_.emplace_back(*name, *header_.find(*name));
    }
    gives_text_ = fields && fields->size() == 1 && columns_.size() == 1;
    if (fields && columns_.size() == fields->size()) return;
    // The error for an absent field lists the others.
    const size_t wanted = columns_.size();
    for (size_t column = 0; column < width_; ++column) {
      const auto is_taken = [column](const auto& taken) { return taken.second == column; };
      if (std::ranges::none_of(std::span(columns_).first(wanted), is_taken))
        columns_.emplace_back(header_.names[column], column);
    }
  }

  Frame next(std::string_view text, bool is_last) override {
    if (header_left_ > 0) {
      const size_t size = std::min(header_left_, text.size());
      header_left_ -= size;
      return {size, header_left_ == 0 ? header_.lines : 0};
    }
    row_.parse(text, is_last, header_.dialect);
    Frame frame{row_.size, row_.lines};
    if (row_.size == 0 || row_.is_blank() || repeats_header()) return frame;
    if (row_.fault != nullptr || !has_right_width()) {
      frame.kind = Kind::kBad;
      frame.record = record_ = row_.fault != nullptr ? row_.fault : width_message();
    } else if (gives_text_) {
      frame.kind = Kind::kText;
      frame.record = row_.cells[columns_[0].second].text(cell_);
    } else {
      frame.record = as_json();
    }
    return frame;
  }

 private:
  // As where files were joined.
  bool repeats_header() const {
    return width_ > 1 && std::ranges::equal(row_.cells, header_.names, {}, &CsvCell::raw);
  }

  bool has_right_width() const {
    const auto is_empty = [](const CsvCell& cell) { return cell.raw.empty(); };
    return row_.cells.size() >= width_ &&
           std::ranges::all_of(std::span(row_.cells).subspan(width_), is_empty);
  }

  std::string width_message() const {
    return "the row has " + std::to_string(row_.cells.size()) +
           (row_.cells.size() == 1 ? " cell" : " cells") + ", but the header has " + std::to_string(width_) +
           "; put double quotes around a cell that holds the delimiter or a line break";
  }

  std::string_view as_json() {
    record_.clear();
    record_ += '{';
    for (const auto& [name, column] : columns_) {
      if (record_.size() > 1) record_ += ',';
      append_json_string(name, record_);
      record_ += ':';
      append_json_string(row_.cells[column].text(cell_), record_);
    }
    return record_ += '}';
  }

  CsvHeader header_;
  size_t header_left_;
  size_t width_;  // Without unnamed columns at the end.
  std::vector<std::pair<std::string, size_t>> columns_;
  bool gives_text_ = false;
  CsvRow row_;
  std::string cell_;
  std::string record_;
};

}  // namespace

std::unique_ptr<Framer> frame_csv(TextHead head, bool resumed, char usual_delimiter,
                                  const WantedFields& fields) {
  return std::make_unique<CsvFramer>(find_csv_header(head, usual_delimiter, fields), resumed, fields);
}

}  // namespace tokenloom
