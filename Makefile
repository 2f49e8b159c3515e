# make install [PREFIX=dir] [DESTDIR=dir] [PROFILE=name]   builds and installs the C library and the tools
#     [MPICC=wrapper|none] [MPIEXEC=launcher] [IBVERBS=none]   with the MPI of mpicc and with verbs, if found
# make test                                                runs every test
# make test-matrix                                         the MPI engines on the newest Open MPI and MPICH too
# make soak [MINUTES=30] [ROWS=names] [SEED=n]             random programs under load, delays and scarce memory
# make fuzz [MINUTES=30] [TARGET=name [INPUT=file]]        cargo fuzz on superstep records and handshakes

PREFIX ?= /usr/local
PROFILE ?= release
CARGO_TARGET_DIR ?= target
MINUTES ?= 30
export PREFIX DESTDIR PROFILE CARGO_TARGET_DIR
soak fuzz: export MINUTES := $(MINUTES)

.PHONY: all install test test-matrix soak fuzz clean

all:
	@scripts/build

install: all
	@scripts/install

test:
	@scripts/test

test-matrix:
	@scripts/test-matrix

soak:
	@scripts/soak

fuzz:
	@scripts/fuzz

clean:
	cargo clean
