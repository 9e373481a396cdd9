#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/mapped_file.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {

// A file of ids with no index of its own, and the file that lists where its documents start.
struct FlatFile {
  std::string path;
  uint64_t header_bytes = 0;
  uint64_t tokens = 0;
  std::string edges_path;  // It opens with `edges` uint64 positions, of which the first is 0.
  uint64_t edges = 0;
  bool continues = false;  // Its first ids end the last document of the files before it.
};

// The files' documents, one file after another. Their ids have `stored_bytes` each: 1, 2, 4 or 8.
// Precondition: no file is empty, and the first does not continue.
std::shared_ptr<const TokenDocuments> open_flat_files(const std::vector<FlatFile>& files, size_t stored_bytes,
                                                      MappedFile::Access access, ValidIds valid);

}  // namespace tokenloom
