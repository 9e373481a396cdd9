#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/csv_row.hpp"
#include "formats/framer.hpp"

namespace tokenloom {

struct CsvHeader {
  CsvDialect dialect;
  std::vector<std::string> names;
  size_t size = 0;  // Up to the first row of data, with any title.
  uint64_t lines = 0;

  // The column with this name, or else with this name in another case.
  std::optional<size_t> find(std::string_view name) const;
};

// Works out the delimiter, and which row is the header, from where the wanted names stand.
CsvHeader find_csv_header(TextHead head, char usual_delimiter, const WantedFields& fields);

}  // namespace tokenloom
