/* A program with its own main: that runs once, its output appears once, and it need not use lpf at all. */
#include "check.h"

int main(void) {
    expect_line("^in main$");
    expect_line_count(1);
    puts("in main");
    return 0;
}
