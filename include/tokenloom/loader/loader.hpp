#pragma once

// An earlier name of <tokenloom/loader.hpp>.
#include "../loader.hpp"
