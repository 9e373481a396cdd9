#pragma once

#include <optional>
#include <vector>

#include "order/streaming/position.hpp"

namespace tokenloom {

// Says when a lane has had its part of a source's max_epochs.
class Caps {
 public:
  // It samples any text source that is to stop within its first pass.
  explicit Caps(const OrderSetup& setup);

  bool is_spent(uint32_t source, const SourceProgress& progress) const;
  std::optional<uint64_t> first_unneeded_pass(uint32_t source) const;

 private:
  struct Cap {
    uint64_t passes = 0;
    double fraction = 0;  // Of one more.
    double records = 0;   // In a lane's pass; 0 if the earlier passes tell.
  };

  std::vector<std::optional<Cap>> caps_;
};

}  // namespace tokenloom
