#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tokenloom {

struct CsvDialect {
  char delimiter = ',';
  char line_end = '\n';       // Or '\r', as in old Mac files.
  bool pads_cells = false;    // Spaces follow each delimiter.
  bool stray_quotes = false;  // A cell that is not properly quoted is taken as it stands, as in TSV.
};

struct CsvCell {
  std::string_view raw;  // Without the quotes around it, but with those inside still doubled.
  bool is_quoted = false;

  // The result is `raw` or lies in `copy`.
  std::string_view text(std::string& copy) const;
};

struct CsvRow {
  size_t size = 0;  // With its line end; 0 if more text is needed to tell.
  uint64_t lines = 0;
  std::vector<CsvCell> cells;
  const char* fault = nullptr;  // Why it is no valid row. It then ends with the line of the fault.

  // Reads the first row of `text`. With `is_last`, nothing follows the text.
  void parse(std::string_view text, bool is_last, const CsvDialect& dialect);
  size_t filled_cells() const;
  // Nothing but delimiters and spaces, as spreadsheets write an empty row.
  bool is_blank() const;
};

}  // namespace tokenloom
