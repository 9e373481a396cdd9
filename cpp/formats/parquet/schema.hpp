#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tokenloom::parquet {

struct TextColumn {
  std::string name;
  bool is_nullable = false;
};

// The first of `names` that the file has. Throws DataError unless that is a top-level column of strings.
TextColumn find_text_column(std::string_view footer, std::span<const std::string> names);

}  // namespace tokenloom::parquet
