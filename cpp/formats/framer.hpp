#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "formats/field_reader.hpp"
#include "tokenloom/record.hpp"

namespace tokenloom {

// What stands at the front of the unread text.
struct Frame {
  size_t size = 0;     // The bytes that it takes up; 0 if more text is needed to tell.
  uint64_t lines = 0;  // The line ends among them.
  // None for what lies between records. It points into the text, or else lasts until the next call.
  std::optional<std::string_view> record = std::nullopt;
  RawRecord::Kind kind = RawRecord::Kind::kJson;
};

// Finds where a text format's records begin and end. A new framer can go on after any record.
class Framer {
 public:
  virtual ~Framer() = default;

  // `text` is not empty. With `is_last` nothing follows it, and the frame's size is not 0.
  // After a frame of size 0, the next text is a longer one from the same start.
  // Throws DataError if no later record can be found.
  virtual Frame next(std::string_view text, bool is_last) = 0;
  // Throws DataError if the text must not end here.
  virtual void finish() const {}
  // Whether each record is one line, so that reading can start anywhere and go on after the next line feed.
  virtual bool is_line_based() const { return false; }
};

// The start of a text, after any byte order mark, from which framers learn its layout.
struct TextHead {
  std::string_view bytes;
  bool is_all = false;
};

std::unique_ptr<Framer> frame_lines(RawRecord::Kind kind);
std::unique_ptr<Framer> frame_paragraphs();
std::unique_ptr<Framer> frame_whole_text();
// JSON Lines, one array of records, or indented objects one after another.
std::unique_ptr<Framer> frame_json(TextHead head, bool resumed);
std::unique_ptr<Framer> frame_csv(TextHead head, bool resumed, char usual_delimiter,
                                  const WantedFields& fields);

}  // namespace tokenloom
