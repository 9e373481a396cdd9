#include "tokenloom/source.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {

std::string Source::locate(const Origin& origin) const {
  return documents ? documents->locate(origin.line) : input->locate(origin.split, origin.line);
}

}  // namespace tokenloom
