#pragma once

#include <memory>
#include <string>
#include <vector>

#include "record.hpp"

namespace tokenloom {

struct ReadOptions {
  WantedFields fields = std::nullopt;
  uint64_t max_record_bytes = 256 << 20;
};

// Local files, in the order given and each in the format that its name says (else JSON).
std::shared_ptr<RecordInput> open_local_files(const std::vector<std::string>& paths,
                                              ReadOptions options = {});

}  // namespace tokenloom
