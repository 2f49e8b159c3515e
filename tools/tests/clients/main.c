/* Uses lpf only through a library. */
int report(void);

int main(void) { return report(); }
