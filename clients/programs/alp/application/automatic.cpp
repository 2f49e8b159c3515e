#include "program.hpp"

int main() {
    for (int section = 0; section < 3; ++section) count_and_print(LPF_INIT_NONE);
}
