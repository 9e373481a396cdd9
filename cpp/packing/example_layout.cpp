#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "packing/denoising.hpp"
#include "packing/token_stream.hpp"

namespace tokenloom {
namespace {

// A group is drawn again on a resume, and packing it takes its examples times its rows.
constexpr uint64_t kGroupRows = 64;

// The room that examples take in a row. A decoder-only row has one budget, kept in `inputs`.
struct Size {
  uint64_t inputs = 0;
  uint64_t targets = 0;

  uint64_t total() const { return inputs + targets; }
  bool fits(const Size& room) const { return inputs <= room.inputs && targets <= room.targets; }
};

// Decides each example from its ordinal alone.
class ExamplePlanner {
 public:
  ExamplePlanner(const Denoising& options, uint64_t key) : options_(options), key_(key) {
    for (const Denoiser& denoiser : options.denoisers) {
      rate_ends_.push_back(denoiser.rate + (rate_ends_.empty() ? 0 : rate_ends_.back()));
      lengths_.push_back(denoiser.longest(options.example_len));
    }
  }

  Example example(uint64_t ordinal) const {
    Random random(hash_values(key_, Purpose::kDenoise, ordinal));
    const double point = random.unit() * rate_ends_.back();
    const auto chosen = std::upper_bound(rate_ends_.begin(), rate_ends_.end() - 1, point);
    const auto denoiser = static_cast<size_t>(chosen - rate_ends_.begin());
    return {denoiser, lengths_[denoiser], random.next()};
  }

  Size size(const Example& example) const {
    const NoisePlan plan = options_.denoisers[example.denoiser].plan(example.length, example.key);
    return arranged({plan.inputs, plan.targets});
  }
  Size row_size() const { return arranged({options_.inputs_len, options_.targets_len}); }

 private:
  Size arranged(Size size) const { return options_.decoder_only ? Size{size.total(), 0} : size; }

  const Denoising& options_;
  const uint64_t key_;
  std::vector<double> rate_ends_;
  std::vector<uint64_t> lengths_;
};

class SingleExamples final : public Packer {
 public:
  SingleExamples(DocumentQueue& queue, const PackerPosition& from, const Denoising& options)
      : planner_(options, queue.key()), stream_(queue, from.offset, 0), ordinal_(from.ordinal) {}

  bool next(Row& row) override {
    Example example = planner_.example(ordinal_);
    example.length = stream_.available(example.length);
    if (example.length == 0) return false;
    stream_.read(example.length, row);
    stream_.advance(example.length);
    row.examples.push_back(example);
    row.padding = planner_.row_size().inputs - planner_.size(example).inputs;
    ++ordinal_;
    return true;
  }

  PackerPosition position() const override { return {stream_.offset(), 0, ordinal_}; }

 private:
  const ExamplePlanner planner_;
  TokenStream stream_;
  uint64_t ordinal_;
};

struct Bin {
  Size room;
  std::vector<size_t> examples;
};

// Best fit decreasing, with two budgets: each example, largest first, goes to the fullest row that has room.
std::vector<Bin> pack(std::span<const Size> sizes, Size row_size) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t a, size_t b) {
    return std::pair(sizes[b].total(), a) < std::pair(sizes[a].total(), b);
  });
  std::vector<Bin> bins;
  for (const size_t index : order) {
    const Size& size = sizes[index];
    Bin* best = nullptr;
    for (Bin& bin : bins) {
      if (size.fits(bin.room) && (best == nullptr || bin.room.total() < best->room.total())) best = &bin;
    }
    if (best == nullptr) best = &bins.emplace_back(Bin{row_size, {}});
    best->room = {best->room.inputs - size.inputs, best->room.targets - size.targets};
    best->examples.push_back(index);
  }
  for (Bin& bin : bins) std::ranges::sort(bin.examples);
  std::ranges::sort(bins, {}, [](const Bin& bin) { return bin.examples[0]; });
  return bins;
}

// Packs closed groups of examples. The stream's head stays at the group's start until its last row is out.
class PackedExamples final : public Packer {
 public:
  PackedExamples(DocumentQueue& queue, const PackerPosition& from, const Denoising& options)
      : queue_(queue),
        planner_(options, queue.key()),
        stream_(queue, from.offset, 0),
        ordinal_(from.ordinal) {
    if (from.done == 0) return;
    draw_group();
    if (from.done >= bins_.size()) throw StateError("the state is from other data: its packed rows differ");
    for (Row skipped; emitted_ < from.done; skipped = {}) fill(skipped);
  }

  bool next(Row& row) override {
    if (bins_.empty()) draw_group();
    if (bins_.empty()) return false;
    fill(row);
    if (emitted_ == bins_.size()) {
      stream_.advance(stream_.seen());
      ordinal_ += examples_.size();
      bins_.clear();
      emitted_ = 0;
    }
    return true;
  }

  PackerPosition position() const override { return {stream_.offset(), emitted_, ordinal_}; }

 private:
  // An example starts `skip` tokens into one of the group's pieces.
  struct Placed {
    Example example;
    size_t piece = 0;
    uint64_t skip = 0;
  };

  void draw_group() {
    examples_.clear();
    std::vector<Size> sizes;
    uint64_t tokens = 0;
    for (uint64_t room = 0; room < kGroupRows * planner_.row_size().inputs; room += sizes.back().inputs) {
      Example example = planner_.example(ordinal_ + examples_.size());
      example.length = stream_.available(tokens + example.length) - tokens;
      if (example.length == 0) break;
      tokens += example.length;
      examples_.push_back({example});
      sizes.push_back(planner_.size(example));
    }
    group_ = {};
    stream_.read(tokens, group_);
    place_examples();
    bins_ = pack(sizes, planner_.row_size());
    if (queue_.shuffles()) {
      Random(hash_values(queue_.key(), Purpose::kRowOrder, ordinal_)).shuffle(std::span(bins_));
    }
  }

  void place_examples() {
    size_t piece = 0;
    uint64_t skip = 0;
    for (Placed& placed : examples_) {
      for (; skip >= group_.pieces[piece].length; ++piece) skip -= group_.pieces[piece].length;
      placed.piece = piece;
      placed.skip = skip;
      skip += placed.example.length;
    }
  }

  void fill(Row& row) {
    const Bin& bin = bins_[emitted_++];
    row.padding = bin.room.inputs;
    for (const size_t index : bin.examples) {
      auto [example, piece, skip] = examples_[index];
      row.examples.push_back(example);
      for (uint64_t left = example.length; left > 0; ++piece, skip = 0) {
        Piece& whole = group_.pieces[piece];
        const uint64_t length = std::min(left, whole.length - skip);
        row.pieces.push_back(
            {whole.document, whole.from + skip, length, 0, std::exchange(whole.first, false)});
        left -= length;
      }
    }
  }

  DocumentQueue& queue_;
  const ExamplePlanner planner_;
  TokenStream stream_;
  uint64_t ordinal_;  // Of the group's first example.
  Row group_;         // One piece for each of the group's documents.
  std::vector<Placed> examples_;
  std::vector<Bin> bins_;
  uint64_t emitted_ = 0;
};

class ExampleLayout final : public Layout {
 public:
  explicit ExampleLayout(const Spec& spec)
      : options_(spec),
        fit_{Fit::Overflow::kKeep, options_.inputs_len, {}},
        pad_rule_(PadRule::of(spec, sizes_.row_size().inputs)) {}

  const Fit& fit() const override { return fit_; }
  PadRule pad_rule() const override { return pad_rule_; }
  RowShape shape() const override {
    return {RowShape::Kind::kExamples, options_.inputs_len, options_.inputs_len};
  }

  void finish(Row& row, uint64_t key) const override {
    uint64_t tokens = row.tokens();
    row.padding = sizes_.row_size().inputs;
    for (Example& example : row.examples) {
      // A sequential example's key decides its sizes, which the packing relies on.
      if (!options_.packed || !options_.denoisers[example.denoiser].is_sequential())
        example.key = hash_values(key, tokens);
      example.length = std::min(example.length, tokens);
      tokens -= example.length;
      if (example.length > 0) row.padding -= sizes_.size(example).inputs;
    }
    std::erase_if(row.examples, [](const Example& example) { return example.length == 0; });
  }

  std::unique_ptr<Packer> open(DocumentQueue& queue, const PackerPosition& from) const override {
    if (options_.packed) return std::make_unique<PackedExamples>(queue, from, options_);
    return std::make_unique<SingleExamples>(queue, from, options_);
  }

 private:
  const Denoising options_;
  const Fit fit_;
  const ExamplePlanner sizes_{options_, 0};
  const PadRule pad_rule_;
};

}  // namespace

std::shared_ptr<const Layout> example_layout(const Spec& spec) {
  return std::make_shared<ExampleLayout>(spec);
}

}  // namespace tokenloom
