#pragma once

#include <memory>

#include "json/spec.hpp"
#include "tokenloom/document.hpp"
#include "tokenloom/tokenizer.hpp"

namespace tokenloom {

// What an objective does to a whole document before it is measured, cut and mixed. Thread-safe.
class DocumentTransform {
 public:
  virtual ~DocumentTransform() = default;

  virtual void apply(Document& document) const = 0;
  // Whether it does enough work on this source's documents to be worth a worker thread.
  virtual bool is_costly(uint32_t /*source*/) const { return false; }

  // How many tokens it may add to one of this source's documents if it cuts at tokens, and the chance that it
  // does.
  struct Growth {
    uint64_t tokens = 0;
    double rate = 0;
  };
  virtual Growth growth(uint32_t /*source*/) const { return {}; }
};

// Fill in the middle: cuts a document in three at random, and moves the middle part to the end.
std::shared_ptr<const DocumentTransform> fill_in_the_middle(const Spec& spec,
                                                            std::shared_ptr<const Tokenizer> tokenizer);

// For denoising: takes the BOS off each document, and the EOS too unless `document_eos` keeps it.
std::shared_ptr<const DocumentTransform> bare_documents(const Spec& spec);

}  // namespace tokenloom
