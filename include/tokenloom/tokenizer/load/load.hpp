#pragma once

// An earlier name of <tokenloom/tokenizer.hpp>.
#include "../../tokenizer.hpp"
