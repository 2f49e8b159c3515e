# With lpf's bin/ on the PATH:  make && bsprun -n 4 ./lu 500 && lpfrun -n 4 ./inner_product 1000000
CC = bspcc
CFLAGS = -std=c99 -Wall -Wextra -O2
LDLIBS = -lm

all: inner_product lu

clean:
	rm -f inner_product lu

.PHONY: all clean
