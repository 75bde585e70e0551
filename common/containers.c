#define STB_DS_IMPLEMENTATION
#include "common/containers.h"
