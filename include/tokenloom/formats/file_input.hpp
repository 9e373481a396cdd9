#pragma once

// An earlier name of <tokenloom/files.hpp>.
#include "../files.hpp"
