#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace tokenloom {

// Maps UTF-8 strings to numbers, with one 8-byte load for each byte of a walk (a double array). Copies
// share their nodes.
class ByteTrie {
 public:
  static constexpr uint32_t kNoValue = ~uint32_t{0};

  struct Entry {
    std::string_view key;
    uint32_t value;
  };

  // The child by byte b lies at `base ^ b`. No two parents share a base, so a slot with the label b is it.
  struct Node {
    uint32_t base_and_label = 0xFF;  // No UTF-8 holds this byte.
    uint32_t value = kNoValue;

    bool has_children() const { return base_and_label > 0xFF; }
  };

  ByteTrie() : ByteTrie(std::vector<Entry>{}) {}
  // Keys must be valid UTF-8. Empty ones are left out, and of equal ones the last counts.
  explicit ByteTrie(std::vector<Entry> entries);

  Node root() const { return root_; }

  // Moves `node` to its child, or returns false and leaves it of no use.
  bool step(Node& node, char byte) const {
    const auto label = static_cast<uint8_t>(byte);
    node = nodes_[(node.base_and_label >> 8) ^ label];
    return static_cast<uint8_t>(node.base_and_label) == label;
  }

  void prefetch_step(Node node, char byte) const {
    __builtin_prefetch(&nodes_[(node.base_and_label >> 8) ^ static_cast<uint8_t>(byte)]);
  }

  struct Match {
    size_t size = 0;  // 0 if there is none.
    uint32_t value = kNoValue;
  };

  // The longest prefix of `text` that completes a key from `node`.
  Match longest_prefix(std::string_view text, Node node) const {
    Match match;
    for (size_t size = 0; size < text.size() && step(node, text[size]);) {
      ++size;
      match.size = node.value == kNoValue ? match.size : size;
      match.value = node.value == kNoValue ? match.value : node.value;
    }
    return match;
  }
  Match longest_prefix(std::string_view text) const { return longest_prefix(text, root_); }

  // One call of longest_prefix, for a text that is not empty and has a readable byte after it.
  struct Search {
    const char* text;
    size_t size;
    Node node;
    Match match = {};
    size_t depth = 0;
  };
  // The searches take a step in turn, so that their reads overlap. Leaves the pointers of no use.
  void find_longest_prefixes(std::span<Search*> searches) const;

 private:
  std::shared_ptr<const Node[]> nodes_;
  Node root_;
};

}  // namespace tokenloom
