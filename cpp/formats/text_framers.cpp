#include <algorithm>
#include <string>
#include <utility>

#include "formats/framer.hpp"
#include "io/decoded_text.hpp"

namespace tokenloom {
namespace {

using Kind = RawRecord::Kind;

bool is_blank(std::string_view line) { return line.find_first_not_of(" \t\r\n") == std::string_view::npos; }

std::string_view without_line_end(std::string_view line) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

// The first line with its line feed; empty if it may not be complete.
std::string_view first_line(std::string_view text, bool is_last) {
  const size_t feed = text.find('\n');
  return text.substr(0, feed != std::string_view::npos ? feed + 1 : is_last ? text.size() : 0);
}

// CRLF becomes LF. The result is `text` or lies in `copy`.
std::string_view with_line_feeds(std::string_view text, std::string& copy) {
  size_t at = text.find("\r\n");
  if (at == std::string_view::npos) return text;
  copy.clear();
  for (; at != std::string_view::npos; at = text.find("\r\n")) {
    copy += text.substr(0, at);
    text.remove_prefix(at + 1);
  }
  return copy += text;
}

class LineFramer : public Framer {
 public:
  explicit LineFramer(Kind kind) : kind_(kind) {}

  Frame next(std::string_view text, bool is_last) override {
    const std::string_view line = first_line(text, is_last);
    std::string_view record = without_line_end(line);
    // Files that were joined keep their marks.
    if (record.starts_with(kByteOrderMark)) record.remove_prefix(kByteOrderMark.size());
    if (is_blank(record)) return {line.size(), 1};
    return {line.size(), 1, record, kind_};
  }

  bool is_line_based() const override { return true; }

 private:
  Kind kind_;
};

class ParagraphFramer : public Framer {
 public:
  Frame next(std::string_view text, bool is_last) override {
    Frame frame = std::exchange(unfinished_, {.kind = Kind::kText});
    while (frame.size < text.size() || !is_last) {
      const std::string_view line = first_line(text.substr(frame.size), is_last);
      if (line.empty()) {
        unfinished_ = frame;
        return {};
      }
      if (is_blank(line) && frame.size == 0) return {line.size(), 1};
      if (is_blank(line)) break;
      frame.size += line.size();
      ++frame.lines;
    }
    frame.record = with_line_feeds(without_line_end(text.substr(0, frame.size)), copy_);
    return frame;
  }

 private:
  Frame unfinished_{.kind = Kind::kText};  // The lines that were passed before more text was needed.
  std::string copy_;
};

class WholeTextFramer : public Framer {
 public:
  Frame next(std::string_view text, bool is_last) override {
    if (!is_last) return {};
    return {text.size(), 1, with_line_feeds(text, copy_), Kind::kText};
  }

 private:
  std::string copy_;
};

}  // namespace

std::unique_ptr<Framer> frame_lines(Kind kind) { return std::make_unique<LineFramer>(kind); }
std::unique_ptr<Framer> frame_paragraphs() { return std::make_unique<ParagraphFramer>(); }
std::unique_ptr<Framer> frame_whole_text() { return std::make_unique<WholeTextFramer>(); }

}  // namespace tokenloom
