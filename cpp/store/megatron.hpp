#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/mapped_file.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {

namespace megatron {

constexpr std::string_view kMagic{"MMIDIDX\0\0", 9};
constexpr uint64_t kHeaderBytes = 34;
constexpr uint8_t kInt32Code = 4;
constexpr uint8_t kUint16Code = 8;

}  // namespace megatron

struct OpenedMegatron {
  std::shared_ptr<const TokenDocuments> documents;
  std::vector<std::string> warnings;
};

// The documents of Megatron .bin/.idx pairs, one pair after another. Each prefix lacks the extension.
OpenedMegatron open_megatron(const std::vector<std::string>& prefixes, MappedFile::Access access,
                             ValidIds valid);

}  // namespace tokenloom
