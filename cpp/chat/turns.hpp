#pragma once

#include "chat/origins.hpp"
#include "tokenizer/literal_finder.hpp"

// Finds the assistant's turns in a rendering.
//
// Origins say where each message's words are. What is left to decide is the template's own text between two
// messages, which is cut at the first closer and after the last header:
//
//   With gas<|im_end|>\n<|im_start|>user\nAnd then?<|im_end|>\n<|im_start|>assistant\nIt bakes
//   [ reply][ closer ]                    [  user ]            [      header       ]  [ reply]
//   ===== trained ====                                                                =trained
namespace tokenloom::chat {

// What a template writes around a reply. src/tokenloom/chat/probing.py finds it out. Any may be empty.
struct TurnMarks {
  std::string header;         // The part of its generation prompt that every reply has.
  std::string header_token;   // The token that starts it.
  std::string result_header;  // What stands for it after a tool's result.
  std::string space;          // The white space that follows a header.
  std::vector<std::string> closers;
  std::string call_closer;   // What ends a call that no closer follows.
  std::string plain_closer;  // Where no token ends a reply.
};

// Bytes of the rendering.
struct Turn {
  size_t begin;
  size_t end;
  size_t message;
  bool is_closed = false;  // It ends with a token.
};

// In the order of the text. A message has several if another's words lie among its own.
void find_turns(const Rendering& rendering, const TurnMarks& marks, const LiteralFinder& markers,
                std::vector<Turn>& out);

// Each message's words in the order of the text, and for a reply its whole turns.
std::vector<Turn> find_messages(const Rendering& rendering, std::span<const Turn> turns);

// For a template with {% generation %} blocks, which decide. `turns` say whose each block is, and add a
// closer that a block stops short of.
std::vector<Turn> generation_blocks(const Rendering& rendering, std::span<const Turn> turns);

}  // namespace tokenloom::chat
