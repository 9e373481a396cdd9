#include "formats/csv_header.hpp"

#include <algorithm>
#include <span>
#include <tuple>

#include "tokenloom/error.hpp"

namespace tokenloom {
namespace {

constexpr size_t kSampleRows = 32;

char lower(char byte) { return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte - 'A' + 'a') : byte; }

std::vector<CsvRow> sample_rows(TextHead head, const CsvDialect& dialect) {
  std::vector<CsvRow> rows;
  for (std::string_view text = head.bytes; !text.empty() && rows.size() < kSampleRows;) {
    CsvRow row;
    row.parse(text, head.is_all, dialect);
    if (row.size == 0) break;
    text.remove_prefix(row.size);
    rows.push_back(std::move(row));
  }
  return rows;
}

// Whether a space follows every delimiter, as in prose.
bool is_padded(const CsvRow& row) {
  const auto has_space = [](const CsvCell& cell) { return !cell.is_quoted && cell.raw.starts_with(' '); };
  return row.cells.size() > 1 && std::all_of(row.cells.begin() + 1, row.cells.end(), has_space);
}

CsvHeader header_at(const std::vector<CsvRow>& rows, size_t index, const CsvDialect& dialect) {
  CsvHeader header{dialect, {}};
  for (size_t row = 0; row <= index; ++row) {
    header.size += rows[row].size;
    header.lines += rows[row].lines;
  }
  const std::vector<CsvCell>& cells = rows[index].cells;
  header.dialect.pads_cells = is_padded(rows[index]);
  std::string copy;
  for (const CsvCell& cell : cells) {
    std::string_view name = cell.text(copy);
    const char* around = header.dialect.pads_cells ? " \t\"" : " \t";
    name.remove_prefix(std::min(name.find_first_not_of(around), name.size()));
    header.names.emplace_back(name.substr(0, name.find_last_not_of(around) + 1));
  }
  return header;
}

// Whether the rows above a header are titles: anything else would be lost data.
bool has_only_titles_above(const std::vector<CsvRow>& rows, size_t index) {
  constexpr size_t kMostRowsAboveGap = 5;
  const CsvRow& header = rows[index];
  const std::span above(rows.data(), index);
  const bool stands_apart = index > 0 && index <= kMostRowsAboveGap && above.back().is_blank();
  const size_t width = std::max<size_t>(header.filled_cells(), 2);
  const auto is_title = [&](const CsvRow& row) {
    const bool is_prose = is_padded(row) && !is_padded(header) && (stands_apart || &row == rows.data());
    return row.filled_cells() < width || is_prose ||
           (stands_apart && row.cells.size() != header.cells.size());
  };
  if (!std::ranges::all_of(above, is_title)) return false;
  // With one column, every row is as wide as the table. Titles are few, and the first is not a column's name.
  const auto titles = static_cast<size_t>(std::ranges::count(above, false, &CsvRow::is_blank));
  if (header.cells.size() > 1 || titles <= 1) return true;
  const CsvRow& first = *std::ranges::find(above, false, &CsvRow::is_blank);
  return first.cells[0].raw.find(' ') != std::string_view::npos && (stands_apart || titles <= 3);
}

struct Choice {
  CsvHeader header;
  bool has_wanted_name = false;
  bool fits_the_data = false;

  auto rank() const { return std::tuple(has_wanted_name, fits_the_data, header.names.size()); }
};

std::optional<Choice> best_header(TextHead head, const CsvDialect& dialect, const FieldNames& wanted) {
  const std::vector<CsvRow> rows = sample_rows(head, dialect);
  std::optional<Choice> best;
  for (size_t index = 0; index < rows.size(); ++index) {
    if (rows[index].is_blank() || !has_only_titles_above(rows, index)) continue;
    Choice choice{header_at(rows, index, dialect)};
    choice.has_wanted_name =
        std::ranges::any_of(wanted, [&](const auto& name) { return choice.header.find(name).has_value(); });
    size_t fitting = 0, others = 0;
    for (size_t row = index + 1; row < rows.size(); ++row) {
      const bool fits = rows[row].fault == nullptr && rows[row].cells.size() == rows[index].cells.size();
      if (!rows[row].is_blank()) ++(fits ? fitting : others);
    }
    const bool is_padded_title =
        rows[index].filled_cells() == 1 && rows[index].cells.size() > 1 && !choice.header.names[0].empty();
    choice.fits_the_data = fitting >= others && !is_padded_title;
    if (choice.has_wanted_name && (rows[index].cells.size() > 1 || choice.fits_the_data)) return choice;
    if (!best || std::tuple(choice.has_wanted_name, choice.fits_the_data) >
                     std::tuple(best->has_wanted_name, best->fits_the_data)) {
      best = std::move(choice);
    }
  }
  return best;
}

}  // namespace

std::optional<size_t> CsvHeader::find(std::string_view name) const {
  // Of a name given twice, the last wins, as in JSON.
  auto found = std::find(names.rbegin(), names.rend(), name);
  if (found == names.rend()) {
    found = std::find_if(names.rbegin(), names.rend(), [name](const std::string& own) {
      return std::ranges::equal(own, name, {}, lower, lower);
    });
  }
  if (found == names.rend()) return std::nullopt;
  return static_cast<size_t>(names.rend() - found) - 1;
}

CsvHeader find_csv_header(TextHead head, char usual_delimiter, const WantedFields& fields) {
  FieldNames wanted;
  for (const FieldNames& names : fields.value_or(std::vector<FieldNames>{{"text", "content"}})) {
    wanted.insert(wanted.end(), names.begin(), names.end());
  }
  const size_t first_end = head.bytes.find_first_of("\r\n");
  const size_t after_returns = head.bytes.find_first_not_of('\r', first_end);
  const bool ends_with_returns =
      first_end != std::string_view::npos &&
      (after_returns == std::string_view::npos || head.bytes[after_returns] != '\n');

  std::optional<Choice> best;
  for (const char delimiter : {usual_delimiter, ',', ';', '\t', '|'}) {
    const CsvDialect dialect{delimiter, ends_with_returns ? '\r' : '\n', false, delimiter == '\t'};
    std::optional<Choice> choice = best_header(head, dialect, wanted);
    if (!choice) continue;
    // Any text fits one column, so that says nothing for a delimiter.
    choice->fits_the_data &= choice->header.names.size() > 1;
    if (!best || choice->rank() > best->rank()) best = std::move(choice);
  }
  if (!best && head.is_all && head.bytes.find_first_not_of(" \t\r\n,;") == std::string_view::npos)
    return {{}, {}, head.bytes.size()};
  if (!best)
    throw DataError(
        "no header was found in the first 64 KiB; the first row of a CSV or TSV file must name its columns");
  // With one column, a delimiter in a row can only be part of its text.
  if (best->header.names.size() == 1) best->header.dialect.delimiter = best->header.dialect.line_end;
  return std::move(best->header);
}

}  // namespace tokenloom
