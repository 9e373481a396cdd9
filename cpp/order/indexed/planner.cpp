#include "order/indexed/planner.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "documents/transform.hpp"
#include "order/stored_document.hpp"
#include "store/token_documents.hpp"

namespace tokenloom {
namespace {

using Kind = RowShape::Kind;

// For all sources together.
constexpr uint64_t kMostHints = 1 << 18;

// A packer that draws on this shows which examples it puts in which row.
class EndlessDocument final : public DocumentQueue {
 public:
  explicit EndlessDocument(uint64_t key) : key_(key) {}

  std::optional<Document> next() override {
    Document document;
    document.id_count = document.length = uint64_t{1} << 50;
    return document;
  }
  void release(size_t /*count*/) override {}
  uint64_t key() const override { return key_; }
  bool shuffles() const override { return true; }

 private:
  uint64_t key_;
};

// Denoisers take different amounts of text, so a row's start is known only if their turns repeat.
std::shared_ptr<const RowPattern> example_pattern(const Layout& layout, uint64_t seed) {
  constexpr size_t kRows = 4096;
  EndlessDocument queue(hash_values(seed, Purpose::kDenoise));
  const std::unique_ptr<Packer> packer = layout.open(queue, {});
  auto pattern = std::make_shared<RowPattern>();
  for (Row row; pattern->examples.size() < kRows && packer->next(row); row = {}) {
    pattern->starts.push_back(pattern->starts.back() + row.tokens());
    pattern->examples.push_back(std::move(row.examples));
  }
  return pattern;
}

// Room for more pieces than a row usually has rearranged, so that few must be left as they are.
uint64_t room_for(const DocumentTransform::Growth& growth, const RowShape& shape,
                  const TokenDocuments& documents) {
  if (growth.rate == 0) return 0;
  const double mean =
      static_cast<double>(documents.token_count() + 1) / static_cast<double>(documents.size() + 1);
  const double usual = growth.rate * (static_cast<double>(shape.width) / (mean + 1) + 1);
  const uint64_t pieces = shape.kind == Kind::kSingle ? 1 : std::llround(usual + 2 * std::sqrt(usual) + 1);
  const uint64_t room = std::clamp<uint64_t>(shape.width / 2 / growth.tokens, 1, pieces) * growth.tokens;
  if (room + 1 >= shape.width) throw RecipeError("seq_len leaves no room for text beside fim's sentinels");
  return room;
}

// The piece as a document of its own.
Document cut_out(const Piece& piece) {
  Document document = piece.document;
  const bool has_bos = document.bos && piece.from == 0;
  const bool has_eos = document.eos && piece.from + piece.length == document.full_length();
  document.stored_ids = document.stored_ids.after(piece.from - (document.bos && !has_bos));
  document.id_count = piece.length - has_bos - has_eos;
  if (!has_bos) document.bos.reset();
  if (!has_eos) document.eos.reset();
  return document;
}

// Waits until the ids of a remote row are at hand, with one request for each run of neighbouring pieces.
void fetch_row(const Row& row) {
  for (auto piece = row.pieces.begin(); piece != row.pieces.end();) {
    const Document first = cut_out(*piece);
    uint64_t count = first.id_count;
    for (++piece; piece != row.pieces.end(); ++piece) {
      const Document next = cut_out(*piece);
      if (next.stored_ids.file != first.stored_ids.file || next.stored_ids.id != first.stored_ids.id + count)
        break;
      count += next.id_count;
    }
    if (count > 0) first.store->fetch_ids(first.stored_ids, count);
  }
}

// Marks that the ids themselves hold come off only once a row is planned, which leaves it a little short.
template <typename Remove>
void remove_marks(Row& row, Remove remove) {
  for (Piece& piece : row.pieces) {
    remove(piece.document);
    const uint64_t length = piece.document.full_length();
    piece.length = std::min(piece.length, length - std::min(length, piece.from));
  }
  std::erase_if(row.pieces, [](const Piece& piece) { return piece.length == 0; });
}

// The row's other pieces close up. No other row moves, since the documents keep their places in the source.
void remove_excluded(const Source& source, Row& row, ReadCounts& counts) {
  std::erase_if(row.pieces, [&](const Piece& piece) {
    if (!source.excludes(piece.document)) return false;
    counts.records += piece.first;
    counts.excluded += piece.first;
    return true;
  });
}

void count_pieces(const Row& row, SourceCounts& counts) {
  for (const Piece& piece : row.pieces) {
    const Document& document = piece.document;
    counts.emitted.tokens += piece.length - piece.overlap;
    counts.emitted.overlap += piece.overlap;
    counts.read.tokens += piece.length - piece.overlap;
    if (!piece.first) continue;
    const uint64_t cut = document.full_length() - document.length;
    ++counts.emitted.documents;
    ++counts.read.records;
    counts.read.bytes += document.text_bytes;
    counts.read.tokens += cut;
    counts.read.cut_tokens += cut;
    counts.read.cut_documents += cut > 0;
    counts.read.repeated += document.origin.pass > 0;
  }
}

}  // namespace

Planner::Planner(const OrderSetup& setup) : transform_(setup.mix.transform) {
  const bool denoises = setup.layout.shape().kind == Kind::kExamples;
  const auto examples = denoises ? example_pattern(setup.layout, setup.mix.seed) : nullptr;
  for (uint32_t number = 0; number < setup.sources.size(); ++number) add_source(setup, number, examples);
}

void Planner::add_source(const OrderSetup& setup, uint32_t number,
                         const std::shared_ptr<const RowPattern>& examples) {
  Entry& entry = *entries_.emplace_back(std::make_unique<Entry>());
  Source& source = entry.source = setup.sources[number];
  entry.key = hash_values(setup.mix.seed, setup.round, Purpose::kDocument, source.key);
  RowSetup own = {source,
                  number,
                  entry.key,
                  setup.mix.shuffle,
                  setup.layout.shape(),
                  setup.layout.fit(),
                  kMostHints / setup.sources.size(),
                  setup.layout.pad_rule().group};
  if (examples && !source.held_eos) {
    // The transform only takes marks off, and does the same to every document.
    Document sample;
    sample.bos = source.bos;
    sample.eos = source.eos;
    transform_->apply(sample);
    source.bos = sample.bos;
    source.eos = sample.eos;
  }
  if (transform_) entry.room = room_for(transform_->growth(number), own.shape, *source.documents);
  // Rows that overlapped still do, by at least a token.
  own.shape.stride =
      std::min(own.shape.stride, own.shape.width - entry.room - (own.shape.stride < own.shape.width));
  own.shape.width -= entry.room;
  own.fit.limit -= entry.room;

  const Kind kind = own.shape.kind;
  entry.tokens_per_row = examples ? examples->starts.back() / examples->examples.size() : own.shape.stride;
  const uint64_t marks = uint64_t{source.bos.has_value()} + source.eos.has_value();
  if (kind == Kind::kSingle) {
    entry.rows = single_rows(own, setup.workers);
    entry.cut = {0, source.is_masked ? entry.rows->rows({}) : 0};
    if (own.length_group > 0) entry.cut.rows = hash_values(entry.cut.rows, own.length_group);
  } else if (kind == Kind::kBestFit) {
    const bool is_exempt = !own.fit.exempt.empty() && own.fit.exempt[number];
    entry.cut = {1, hash_values(own.shape.width, marks, own.fit.overflow, is_exempt)};
    if (const SegmentRule& rule = own.shape.segments; rule.is_set())
      entry.cut.rows = hash_values(entry.cut.rows, rule.multiple, rule.most);
    entry.rows = packed_rows(own, setup.workers);
  } else {
    const auto pattern =
        examples ? examples : std::make_shared<RowPattern>(RowPattern{{{}}, {0, own.shape.stride}});
    entry.cut = {2 + marks, hash_values(own.shape.width, pattern->starts[1], pattern->starts.back())};
    entry.rows = window_rows(own, pattern, setup.workers);
  }
  if (entry.rows->rows({}) == 0) {
    throw DataError("source '" + source.name + "' has no document to train on: of its " +
                    std::to_string(source.documents->size()) +
                    ", each is empty, held out, too long for a row or left with no loss. Check its holdout, "
                    "seq_len and layout, or remove it");
  }
}

void Planner::transform_pieces(const Entry& entry, Row& row, uint64_t key) const {
  uint64_t room = entry.room;
  for (Piece& piece : row.pieces) {
    Document part = cut_out(piece);
    part.key = key = hash_values(key);
    if (part.id_count > 0) transform_->apply(part);
    part.length = part.full_length();
    if (part.ids == nullptr || part.length > piece.length + room) continue;
    room = room + piece.length - part.length;
    piece.from = part.begin = 0;
    piece.length = part.length;
    piece.document = std::move(part);
  }
}

PlannedRow Planner::plan(uint32_t source, const RowAddress& address, const Layout& layout) const {
  const Entry& entry = *entries_[source];
  PlannedRow planned;
  planned.source = source;
  Row& row = planned.row;
  entry.rows->plan(address, row, planned.counts.read);
  remove_excluded(entry.source, row, planned.counts.read);
  for (Piece& piece : row.pieces) {
    piece.document.source = source;
    piece.document.origin.pass = address.pass;
  }
  if (entry.source.documents->is_remote()) fetch_row(row);
  count_pieces(row, planned.counts);

  const uint64_t key = hash_values(entry.key, address.pass, address.unit, address.part);
  const uint64_t before = row.tokens();
  if (entry.source.may_spell_marks) remove_marks(row, remove_spelled_marks);
  if (!row.examples.empty() && entry.source.held_eos)
    remove_marks(row, [this](Document& document) { transform_->apply(document); });
  if (entry.room > 0) transform_pieces(entry, row, key);
  planned.counts.emitted.tokens += row.tokens() - before;
  planned.counts.read.tokens += row.tokens() - before;
  if (!row.pieces.empty()) row.pieces[0].document.key = key;  // For the choices that a batcher makes.
  layout.finish(row, key);
  planned.counts.emitted.padding = row.padding;
  return planned;
}

}  // namespace tokenloom
