# make install [PREFIX=dir] [DESTDIR=dir] [PROFILE=name]   builds and installs the C library and the tools
#     [MPICC=wrapper|none] [MPIEXEC=launcher] [IBVERBS=none]   with the MPI of mpicc and with verbs, if found
# make test                                                runs every test
# make test-matrix                                         the MPI engines on the newest Open MPI and MPICH too

PREFIX ?= /usr/local
PROFILE ?= release
CARGO_TARGET_DIR ?= target
export PREFIX DESTDIR PROFILE CARGO_TARGET_DIR

.PHONY: all install test test-matrix clean

all:
	@scripts/build

install: all
	@scripts/install

test:
	@scripts/test

test-matrix:
	@scripts/test-matrix

clean:
	cargo clean
