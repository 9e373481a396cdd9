#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "tokenloom/buffer.hpp"

namespace tokenloom {

// One step that changes a text before the model sees it. Immutable.
class Normalizer {
 public:
  virtual ~Normalizer() = default;

  // `text` is valid UTF-8, and so is the result. That is a part of `text` if nothing had to be written, and
  // otherwise lies in `out`, which comes empty.
  virtual std::string_view normalize(std::string_view text, Buffer<char>& out) const = 0;
};

using NormalizerPtr = std::unique_ptr<const Normalizer>;

// A step from a function with the signature of normalize().
template <typename Function>
NormalizerPtr make_step(Function function) {
  struct Step final : Normalizer {
    explicit Step(Function moved) : body(std::move(moved)) {}
    std::string_view normalize(std::string_view text, Buffer<char>& out) const override {
      return body(text, out);
    }
    Function body;
  };
  return std::make_unique<Step>(std::move(function));
}

// Steps that run in turn.
struct NormalizerChain {
  using Scratch = std::array<Buffer<char>, 2>;

  std::vector<NormalizerPtr> steps;

  // The result lies in `text` or in `scratch`.
  std::string_view normalize(std::string_view text, Scratch& scratch) const {
    size_t unused = 0;
    for (const NormalizerPtr& step : steps) {
      if (text.empty()) break;
      scratch[unused].clear();
      text = step->normalize(text, scratch[unused]);
      if (!scratch[unused].empty()) unused ^= 1;
    }
    return text;
  }
};

// Builds a step's result from its changes, and copies nothing unless there are any.
class Rewriter {
 public:
  Rewriter(std::string_view text, Buffer<char>& out) : text_(text), copied_(text.data()), out_(out) {}

  // Changes come in order and do not overlap.
  void replace(const char* begin, const char* end, std::string_view with) {
    if (!changed_) out_.spare(text_.size() + text_.size() / 8);
    changed_ = true;
    out_.append({copied_, begin});
    if (with.size() == 1) {
      out_.push_back(with[0]);
    } else {
      out_.append(with);
    }
    copied_ = end;
  }

  std::string_view finish() {
    if (!changed_) return text_;
    out_.append({copied_, text_.data() + text_.size()});
    return {out_.data(), out_.size()};
  }

 private:
  std::string_view text_;
  const char* copied_;
  Buffer<char>& out_;
  bool changed_ = false;
};

}  // namespace tokenloom
