#pragma once

#include <cstdint>

namespace tokenloom {

// Parts a source by its texts alone, so neither the seed nor the files' order moves a document across,
// and duplicates land on the same side. The default keeps everything.
struct Holdout {
  double fraction = 0;
  bool validation = false;

  bool active() const { return fraction > 0 || validation; }
  bool keeps(uint64_t text_hash) const;
};

}  // namespace tokenloom
