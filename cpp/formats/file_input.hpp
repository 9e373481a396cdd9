#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/framer.hpp"
#include "formats/input_file.hpp"
#include "tokenloom/files.hpp"

namespace tokenloom {

class Host;

// `host` may be null for local files: text formats that are plain or zstd, and Parquet's usual text columns.
std::shared_ptr<RecordInput> make_file_input(std::vector<InputFile> files, std::vector<Split> splits,
                                             ReadOptions options, std::shared_ptr<Host> host);

}  // namespace tokenloom
