#pragma once

// An earlier name of <tokenloom/text_encoder.hpp>.
#include "../text_encoder.hpp"
