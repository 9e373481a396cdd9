#include "chat/turns.hpp"

#include <algorithm>

#include "unicode/utf8.hpp"

namespace tokenloom::chat {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// From the first to the last byte that one message gave, with no other's between.
struct Run {
  size_t begin;
  size_t end;
  size_t message;  // kNowhere for tools' schemas.
  bool is_reply;
  bool has_text;
};

class TurnFinder {
 public:
  TurnFinder(const Rendering& rendering, const TurnMarks& marks, const LiteralFinder& markers,
             std::vector<Turn>& out)
      : rendering_(rendering),
        marks_(marks),
        markers_(markers),
        turns_(out),
        text_(rendering.text),
        shown_(rendering.message_count, Shown::kNothing) {}

  void find() {
    std::vector<Run> runs = collect_runs();
    std::erase_if(runs, [&](const Run& run) {
      return run.is_reply && !run.has_text && shown_[run.message] == Shown::kText;
    });
    runs.push_back({text_.size(), text_.size(), rendering_.message_count, false, false});
    size_t at = 0, unmet = 0;
    bool follows_reply = false;
    for (const Run& run : runs) {
      const bool is_last = &run == &runs.back();
      if (follows_reply) at = close(turns_.back(), run.begin, run.is_reply || is_last);
      // A reply with no words is known by its header alone.
      for (; run.message != kNowhere && unmet < run.message; ++unmet) {
        if (!is_reply(unmet) || shown_[unmet] != Shown::kNothing) continue;
        const size_t header = find(marks_.header, at, run.begin);
        if (header == kNowhere || (run.is_reply && find(marks_.header, header + 1, run.begin) == kNowhere))
          continue;
        const size_t begin = skip_space(header + marks_.header.size(), run.begin);
        at = close(turns_.emplace_back(Turn{begin, begin, unmet}), run.begin, run.is_reply || is_last);
      }
      if (run.is_reply) turns_.push_back({open(at, run.begin, follows_reply), run.end, run.message});
      follows_reply = run.is_reply;
      at = run.end;
    }
  }

 private:
  enum class Shown : uint8_t { kNothing, kEmptyText, kText };

  bool is_reply(size_t message) const {
    return rendering_.conversation.messages[message].role == Role::kAssistant;
  }

  std::vector<Run> collect_runs() {
    std::vector<Run> runs;
    runs.reserve(rendering_.message_count + 2);
    std::vector<bool> is_named(rendering_.origins.calls.size());
    size_t end = 0;
    for (const jinja::Stretch stretch : rendering_.stretches) {
      const size_t begin = std::exchange(end, stretch.end);
      const Part part = part_of(stretch.origin);
      if (part == Part::kTemplate) continue;
      const size_t message = part >= Part::kTool ? kNowhere : rendering_.origins.message_of(stretch.origin);
      const bool of_reply = message != kNowhere && part != Part::kResults && is_reply(message);
      // A reply's details may stand in its header, and a result often repeats the name of its call.
      const bool is_repeated = part == Part::kCallName && is_named[index_of(stretch.origin)];
      if (part == Part::kVariable || (of_reply && part == Part::kDetail) || is_repeated) {
        hide(begin, end);
        continue;
      }
      if (part == Part::kCallName) is_named[index_of(stretch.origin)] = true;
      if (runs.empty() || runs.back().message != message || runs.back().is_reply != of_reply) {
        runs.push_back({begin, end, message, of_reply, false});
      }
      runs.back().end = end;
      runs.back().has_text |= begin < end;
      if (of_reply)
        shown_[message] = std::max(shown_[message], begin < end ? Shown::kText : Shown::kEmptyText);
    }
    return runs;
  }

  // So that a record's bytes between two runs cannot pass for a header or a closer.
  void hide(size_t begin, size_t end) {
    if (hidden_.empty()) text_ = hidden_ = rendering_.text;
    std::fill(hidden_.data() + begin, hidden_.data() + end, '\0');
  }

  size_t find(std::string_view wanted, size_t from, size_t to) const {
    return wanted.empty() ? kNowhere : text_.substr(0, to).find(wanted, from);
  }

  size_t end_of_last(std::string_view wanted, size_t from, size_t to) const {
    size_t end = kNowhere;
    for (; (from = find(wanted, from, to)) != kNowhere; from = end) end = from + wanted.size();
    return end;
  }

  size_t skip_space(size_t at, size_t to) const {
    return text_.substr(at, to - at).starts_with(marks_.space) ? at + marks_.space.size() : at;
  }

  // Where the turn starts whose words start at `to`.
  size_t open(size_t from, size_t to, bool follows_reply) const {
    for (const std::string* header : {&marks_.header, &marks_.result_header}) {
      if (const size_t end = end_of_last(*header, from, to); end != kNowhere) return skip_space(end, to);
    }
    size_t at = end_of_last(marks_.header_token, from, to);
    if (at == kNowhere) return follows_reply && !marks_.header.empty() ? skip_space(from, to) : to;
    // This header differs from the usual one, as when it holds the speaker's name.
    const std::string_view rest = std::string_view(marks_.header).substr(marks_.header_token.size());
    at += static_cast<size_t>(std::ranges::mismatch(rest, text_.substr(at, to - at)).in1 - rest.begin());
    while (at < to && utf8::is_continuation(text_[at])) ++at;
    const size_t line_end = find(marks_.space, at, to);
    return marks_.space.starts_with('\n') && line_end != kNowhere ? line_end + marks_.space.size() : at;
  }

  // Moves the turn's end from that of its words. `owns_gap`: no user's or tool's header lies before `to`.
  size_t close(Turn& turn, size_t to, bool owns_gap) const {
    const size_t from = turn.end, limit = std::min(find(marks_.header, from, to), to);
    // The last reply runs on to its stop token, whatever the template puts before that.
    size_t first = (to == text_.size() ? to : limit) + 1;
    for (const std::string& closer : marks_.closers) {
      if (const size_t at = find(closer, from, to); at < first) {
        first = at;
        turn.end = at + closer.size();
        turn.is_closed = true;
      }
    }
    if (turn.is_closed) return turn.end;
    for (const std::string* closer : {&marks_.call_closer, &marks_.plain_closer}) {
      if (const size_t at = find(*closer, from, limit); at != kNowhere) {
        turn.is_closed = closer == &marks_.call_closer;
        return turn.end = at + closer->size();
      }
    }
    if (owns_gap && !marks_.header.empty()) {
      // Where the next header is all that ends a reply, another reply's does so too.
      turn.end = limit + (limit == from && limit < to ? marks_.header_token.size() : 0);
      return limit;
    }
    const LiteralFinder::Found marker = markers_.find(text_.substr(0, limit), from);
    turn.is_closed = static_cast<bool>(marker);
    return turn.end = marker ? marker.end : to == text_.size() ? to : from;
  }

  const Rendering& rendering_;
  const TurnMarks& marks_;
  const LiteralFinder& markers_;
  std::vector<Turn>& turns_;
  std::string_view text_;
  std::string hidden_;
  std::vector<Shown> shown_;
};

}  // namespace

void find_turns(const Rendering& rendering, const TurnMarks& marks, const LiteralFinder& markers,
                std::vector<Turn>& out) {
  out.clear();
  TurnFinder(rendering, marks, markers, out).find();
}

std::vector<Turn> find_messages(const Rendering& rendering, std::span<const Turn> turns) {
  std::vector<Turn> found(turns.begin(), turns.end());
  size_t end = 0, previous = kNowhere;
  for (const jinja::Stretch stretch : rendering.stretches) {
    const size_t begin = std::exchange(end, stretch.end);
    const Part part = part_of(stretch.origin);
    if (part == Part::kTemplate || part == Part::kDetail || part == Part::kVariable) continue;
    const size_t message = part == Part::kTool ? kNowhere : rendering.origins.message_of(stretch.origin);
    const bool goes_on = std::exchange(previous, message) == message;
    if (message == kNowhere || rendering.conversation.messages[message].role == Role::kAssistant) continue;
    if (!goes_on) found.push_back({begin, end, message});
    found.back().end = end;
  }
  std::ranges::stable_sort(found, {}, &Turn::begin);
  return found;
}

std::vector<Turn> generation_blocks(const Rendering& rendering, std::span<const Turn> turns) {
  std::vector<Turn> blocks;
  if (turns.empty()) return blocks;
  size_t end = 0, owner = 0;
  for (const jinja::Stretch stretch : rendering.stretches) {
    size_t begin = std::exchange(end, stretch.end);
    if ((stretch.origin & jinja::kGenerated) == 0) continue;
    // A stretch may end one reply's block and start the next one's.
    for (const bool is_joined = !blocks.empty() && blocks.back().end == begin; begin < end;) {
      while (owner + 1 < turns.size() && begin >= (is_joined ? turns[owner + 1].begin : turns[owner].end))
        ++owner;
      const size_t stop = owner + 1 < turns.size() && turns[owner + 1].begin > begin
                              ? std::min(end, turns[owner + 1].begin)
                              : end;
      if (blocks.empty() || blocks.back().end != begin || blocks.back().message != turns[owner].message) {
        blocks.push_back({begin, stop, turns[owner].message});
      }
      blocks.back().end = begin = stop;
    }
  }
  auto turn = turns.begin();
  for (size_t i = 0; i < blocks.size(); ++i) {
    while (turn + 1 != turns.end() && turn->end <= blocks[i].end) ++turn;
    const bool is_last_of_turn = i + 1 == blocks.size() || blocks[i + 1].begin >= turn->end;
    if (is_last_of_turn && turn->is_closed && turn->begin < blocks[i].end)
      blocks[i].end = std::max(blocks[i].end, turn->end);
  }
  return blocks;
}

}  // namespace tokenloom::chat
