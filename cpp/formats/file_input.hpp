#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/framer.hpp"
#include "formats/input_file.hpp"
#include "formats/record.hpp"

namespace tokenloom {

class Host;

struct ReadOptions {
  WantedFields fields = std::nullopt;
  uint64_t max_record_bytes = 256 << 20;
};

// `host` may be null for local files: text formats that are plain or zstd, and Parquet's usual text columns.
std::shared_ptr<RecordInput> make_file_input(std::vector<InputFile> files, std::vector<Split> splits,
                                             ReadOptions options, std::shared_ptr<Host> host);

// Local files, in the order given and each in the format that its name says (else JSON), with no host.
std::shared_ptr<RecordInput> open_local_files(const std::vector<std::string>& paths,
                                              ReadOptions options = {});

}  // namespace tokenloom
