#include "tokenizer/regex/cutter.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "base/interruption.hpp"
#include "tokenizer/regex/program.hpp"
#include "tokenizer/unsupported.hpp"

namespace tokenloom::regex {
namespace {

constexpr uint16_t kRemove = 2;
constexpr int kFlagBits = 2;
constexpr size_t kMostStates = size_t{1} << (16 - kFlagBits);
constexpr size_t kMostEntries = size_t{1} << 23;
constexpr size_t kMostWork = size_t{1} << 28;

// A match, or the gap between two.
enum class Stretch : uint8_t { kGap, kMatch };

bool is_delimiter(const Split& split, Stretch stretch) {
  return (stretch == Stretch::kMatch) != split.invert;
}

bool cuts_between(const Split& split, Stretch left, Stretch right) {
  using enum Split::Behavior;
  if (left == right) return left == Stretch::kMatch && split.behavior != kContiguous;
  return split.behavior != (is_delimiter(split, right) ? kMergedWithPrevious : kMergedWithNext);
}

// The reader that takes a character, or Program::kEnd in a gap, and what becomes of the character.
struct Move {
  uint16_t reader;
  uint16_t flags;
};

// `from_start` is the walk of a new match from here.
Move choose_move(const Split& split, const Program::Walks& walks, Program::Walk from_start,
                 uint16_t last_reader) {
  const auto move = [&](uint16_t reader, bool starts_piece) {
    const bool is_removed = split.behavior == Split::Behavior::kRemoved &&
                            is_delimiter(split, reader == Program::kEnd ? Stretch::kGap : Stretch::kMatch);
    return Move{reader, is_removed ? kRemove : starts_piece ? Cutter::kStart : uint16_t{0}};
  };
  const Stretch last = last_reader == Program::kEnd ? Stretch::kGap : Stretch::kMatch;
  if (last == Stretch::kMatch && walks.after(last_reader).reader != Program::kEnd) {
    return move(walks.after(last_reader).reader, false);
  }
  const auto [outcome, reader] = from_start;
  // An empty match counts too, unless another has just ended.
  if (outcome != Program::kMatches || (reader == Program::kEnd && last == Stretch::kMatch)) {
    return move(Program::kEnd, cuts_between(split, last, Stretch::kGap));
  }
  const bool cuts_after = reader == Program::kEnd && cuts_between(split, Stretch::kMatch, Stretch::kGap);
  return move(reader, cuts_between(split, last, Stretch::kMatch) || cuts_after);
}

// Writes the state after each of `size` inputs, which lie `Step` apart, and returns the last.
//
// Each lookup waits for the one before, so several stretches go side by side, from a guessed state. The start
// of each is then done again from the true one until the two agree, which takes a few characters.
template <ptrdiff_t Step, int Shift>
uint16_t run(const uint16_t* table, size_t width, const uint16_t* inputs, ptrdiff_t size, uint16_t state,
             uint16_t* states) {
  constexpr ptrdiff_t kLanes = 4;
  const auto next = [=](size_t from, ptrdiff_t at) {
    return table[inputs[at * Step] * width + (from >> Shift)];
  };
  const ptrdiff_t length = size < 16 * kLanes ? 0 : size / kLanes;
  std::array<size_t, kLanes> lanes = {state};
  for (ptrdiff_t at = 0; at < length; ++at) {
#pragma GCC unroll 4
    for (ptrdiff_t lane = 0; lane < kLanes; ++lane) {
      const uint16_t found = next(lanes[lane], lane * length + at);
      lanes[lane] = states[(lane * length + at) * Step] = found;
    }
  }
  for (ptrdiff_t lane = 1; length != 0 && lane < kLanes; ++lane) {
    for (ptrdiff_t at = lane * length; at < (lane + 1) * length; ++at) {
      const uint16_t found = next(states[(at - 1) * Step], at);
      if (std::exchange(states[at * Step], found) == found) break;
    }
  }
  if (length != 0) state = states[(kLanes * length - 1) * Step];
  for (ptrdiff_t at = kLanes * length; at < size; ++at) state = states[at * Step] = next(state, at);
  return state;
}

}  // namespace

struct Cutter::Outlook {
  Program::Outcomes outcomes;
  uint8_t context;  // Of the character at the position.

  bool operator<(const Outlook& other) const {
    return std::tie(context, outcomes) < std::tie(other.context, other.outcomes);
  }
};

Cutter::Cutter(const Split& split, const Alphabet& alphabet) {
  const Program program(split.pattern, alphabet);
  build_forward(program, split, build_backward(program, alphabet.size()));
}

std::vector<Cutter::Outlook> Cutter::build_backward(const Program& program, size_t letters) {
  const size_t places = (program.readers() + 1) * program.contexts();
  const size_t most_outlooks =
      std::min({kMostStates, kMostEntries / 2 / places, kMostWork / letters / program.size()});
  // The first is that at the end of a text.
  std::vector<Outlook> outlooks = {{Program::Outcomes(program.readers(), Program::kFails), 0}};
  std::map<Outlook, uint16_t> numbers = {{outlooks[0], 0}};
  std::vector<uint16_t> before;  // By outlook and letter.
  for (size_t number = 0; number < outlooks.size(); ++number) {
    if (outlooks.size() > most_outlooks || places > kMostStates) throw Unsupported("too many states");
    check_interruption();
    std::vector<Program::Walks> walks(program.contexts());
    for (size_t context = 0; context < walks.size(); ++context) {
      walks[context] = program.walk(outlooks[number].outcomes, context);
    }
    for (size_t letter = 0; letter < letters; ++letter) {
      const uint8_t context = program.context_of(letter);
      const auto [found, is_new] = numbers.try_emplace({program.step_back(walks[context], letter), context},
                                                       static_cast<uint16_t>(outlooks.size()));
      if (is_new) outlooks.push_back(found->first);
      before.push_back(found->second);
    }
  }

  backward_.width = 2 * outlooks.size();
  for (size_t symbol = 0; symbol < 2 * letters; ++symbol) {
    for (size_t state = 0; state < backward_.width; ++state) {
      const size_t after = (state & kStart) != 0 ? 0 : state / 2;
      backward_.next.push_back(static_cast<uint16_t>(before[after * letters + symbol / 2] * 2 + symbol % 2));
    }
  }
  return outlooks;
}

// A place is the reader that took the last character, or a gap, with that character's context.
void Cutter::build_forward(const Program& program, const Split& split, std::span<const Outlook> outlooks) {
  const size_t per_context = program.readers() + 1;
  forward_.width = per_context * program.contexts();
  for (const Outlook& outlook : outlooks) {
    const auto state_after = [&](Move move) {
      const size_t next =
          outlook.context * per_context + (move.reader == Program::kEnd ? 0 : move.reader + 1);
      return static_cast<uint16_t>(next << kFlagBits | move.flags);
    };
    for (size_t context = 0; context < program.contexts(); ++context) {
      const Program::Walks walks = program.walk(outlook.outcomes, context);
      const Program::Walk after_match = program.walk(outlook.outcomes, context, true).from_start();
      forward_.next.push_back(state_after(choose_move(split, walks, walks.from_start(), Program::kEnd)));
      for (size_t reader = 0; reader < program.readers(); ++reader) {
        forward_.next.push_back(
            state_after(choose_move(split, walks, after_match, static_cast<uint16_t>(reader))));
      }
    }
    // A piece starts as if after a gap of removed characters, wherever the last one ended.
    const Program::Walks first = program.walk(outlook.outcomes, 0, true);
    forward_.next.insert(forward_.next.end(), forward_.width,
                         state_after(choose_move(split, first, first.from_start(), Program::kEnd)));
  }
}

void Cutter::cut(std::span<Symbol> symbols, Buffer<uint16_t>& scratch) const {
  constexpr size_t kBlock = 4000;  // Not a power of two, or the lanes would share cache sets.
  uint16_t* const outlooks = scratch.spare(symbols.size() + kBlock);
  uint16_t state = 0;
  for (size_t end = symbols.size(); end > 0;) {
    const size_t size = std::min(end, kBlock);
    state = run<-1, 0>(backward_.next.data(), backward_.width, &symbols[end - 1],
                       static_cast<ptrdiff_t>(size), state, outlooks + end - 1);
    end -= size;
    if (end > 0) check_interruption();
  }
  uint16_t* const moves = outlooks + symbols.size();
  state = 0;
  for (size_t first = 0; first < symbols.size(); first += kBlock) {
    if (first > 0) check_interruption();
    const std::span<Symbol> block = symbols.subspan(first, std::min(symbols.size() - first, kBlock));
    state = run<1, kFlagBits>(forward_.next.data(), forward_.width, outlooks + first, std::ssize(block),
                              state, moves);
    for (size_t at = 0; at < block.size(); ++at) {
      const auto kept = static_cast<Symbol>(block[at] | (moves[at] & kStart));
      block[at] = (moves[at] & kRemove) != 0 ? kGone : kept;
    }
  }
}

}  // namespace tokenloom::regex
