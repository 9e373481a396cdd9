#pragma once

// An earlier name of <tokenloom/causal_rows.hpp>.
#include "../causal_rows.hpp"
