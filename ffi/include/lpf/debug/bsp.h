/* Programs that include <bsp.h> get the debug layer too. */
#include "bsp/bsp.h"
