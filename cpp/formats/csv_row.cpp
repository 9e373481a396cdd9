#include "formats/csv_row.hpp"

#include <algorithm>

namespace tokenloom {
namespace {

constexpr size_t kMostCells = 65'536;  // More than a header has room for.

bool is_filled(const CsvCell& cell) { return cell.raw.find_first_not_of(" \t") != std::string_view::npos; }

// The quote that closes a cell whose text starts at `at`.
size_t closing_quote(std::string_view text, size_t at) {
  while ((at = text.find('"', at)) != std::string_view::npos && text.substr(at).starts_with("\"\"")) at += 2;
  return at;
}

}  // namespace

std::string_view CsvCell::text(std::string& copy) const {
  size_t quote = is_quoted ? raw.find('"') : std::string_view::npos;
  if (quote == std::string_view::npos) return raw;
  copy.clear();
  std::string_view rest = raw;
  for (; quote != std::string_view::npos; quote = rest.find('"')) {
    copy += rest.substr(0, quote + 1);
    rest.remove_prefix(quote + 2);
  }
  return copy += rest;
}

void CsvRow::parse(std::string_view text, bool is_last, const CsvDialect& dialect) {
  size = 0;
  lines = 1;
  cells.clear();
  fault = nullptr;
  const auto end_of_line = [&](size_t at) { return std::min(text.find(dialect.line_end, at), text.size()); };
  size_t line_end = end_of_line(0);
  for (size_t at = 0; fault == nullptr; ++at) {
    while (dialect.pads_cells && at < line_end && text[at] == ' ') ++at;
    const size_t start = at;
    bool is_quoted = false;
    if (at < line_end && text[at] == '"') {
      const size_t quote = closing_quote(text, at + 1);
      const size_t after = quote == std::string_view::npos
                               ? std::string_view::npos
                               : text.find_first_not_of(dialect.line_end == '\n' ? " \r" : " ", quote + 1);
      if (after == std::string_view::npos && !is_last) return;
      is_quoted = quote != std::string_view::npos &&
                  (after == std::string_view::npos || text[after] == dialect.delimiter ||
                   text[after] == dialect.line_end);
      if (is_quoted) {
        cells.push_back({text.substr(start + 1, quote - start - 1), true});
        at = std::min(after, text.size());
        for (; line_end < at; ++lines) line_end = end_of_line(line_end + 1);
      } else if (!dialect.stray_quotes) {
        fault = quote == std::string_view::npos
                    ? "a quoted cell is never closed; the file is truncated, or a quote is missing"
                    : "text follows the closing quote of a cell; write a quote inside a cell as \"\"";
      }
    }
    if (!is_quoted) {
      at = std::min(text.substr(0, line_end).find(dialect.delimiter, start), line_end);
      std::string_view cell = text.substr(start, at - start);
      while (at == line_end && cell.ends_with('\r')) cell.remove_suffix(1);
      cells.push_back({cell, false});
    }
    if (at == line_end) break;
    if (cells.size() == kMostCells) fault = "the row has more than 65,536 cells; check the file's `format`";
  }
  if (line_end < text.size() || is_last) size = std::min(line_end + 1, text.size());
}

size_t CsvRow::filled_cells() const { return static_cast<size_t>(std::ranges::count_if(cells, is_filled)); }

bool CsvRow::is_blank() const {
  // In a table of one column, "" is an empty text.
  return fault == nullptr && filled_cells() == 0 && !(cells.size() == 1 && cells[0].is_quoted);
}

}  // namespace tokenloom
