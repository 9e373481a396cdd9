#pragma once

#include <memory>
#include <optional>

#include "json/spec.hpp"
#include "packing/pad_rule.hpp"
#include "packing/segments.hpp"
#include "tokenloom/error.hpp"
#include "tokenloom/row.hpp"

namespace tokenloom {

// The documents that a packer draws on, in their final order.
class DocumentQueue {
 public:
  virtual ~DocumentQueue() = default;

  // Nothing at the end of the run.
  virtual std::optional<Document> next() = 0;
  // The oldest `count` documents that were still held are wholly in rows, so a resume need not draw them
  // again.
  virtual void release(size_t count) = 0;

  virtual uint64_t key() const = 0;  // For the packer's random choices.
  virtual bool shuffles() const = 0;
};

// Where a packer stands, counted from the first document that it has not released.
struct PackerPosition {
  uint64_t offset = 0;  // Tokens of that document that lie before the next row.
  uint64_t done = 0;    // Past those: tokens that a row has held already, or rows given of the open group.
  // The number of the next group or example, which seeds its random choices. It survives a change of recipe.
  uint64_t ordinal = 0;
  // With group_by_length: the lane's rows before the open pool, and those given of it.
  uint64_t pool_start = 0;
  uint64_t pool_done = 0;
};

// Plans rows from documents, looking only at their lengths. Between calls it has released every document that
// lies wholly before the next row.
class Packer {
 public:
  virtual ~Packer() = default;

  // Fills an empty row, or returns false at the end.
  virtual bool next(Row& row) = 0;
  virtual PackerPosition position() const = 0;
};

// What an order must know of a layout to plan rows without a packer.
struct RowShape {
  enum class Kind : uint8_t { kConcat, kSingle, kBestFit, kExamples };

  Kind kind = Kind::kConcat;
  uint64_t width = 0;   // The tokens of documents that a row takes.
  uint64_t stride = 0;  // From one row's start to the next. Less than `width` only for kConcat.
  SegmentRule segments = {};
};

// How documents become rows. Immutable.
class Layout {
 public:
  virtual ~Layout() = default;

  virtual const Fit& fit() const = 0;
  virtual PadRule pad_rule() const = 0;
  virtual RowShape shape() const = 0;
  // Completes a row whose pieces are set. For denoising it has the examples of another row of this layout,
  // which get new noise from `key`, and are shortened if the pieces are.
  virtual void finish(Row& row, uint64_t key) const = 0;
  // Draws again the documents that a packer at `from` held. This and `documents` must outlive the packer.
  virtual std::unique_ptr<Packer> open(DocumentQueue& documents, const PackerPosition& from) const = 0;
};

// Each throws RecipeError if the settings cannot work.

// The layouts that leave tokens as they are: concat, crop, pad and best_fit.
std::shared_ptr<const Layout> document_layout(const Spec& spec);
// The documents as one stream, cut into examples for the denoisers.
std::shared_ptr<const Layout> example_layout(const Spec& spec);

}  // namespace tokenloom
