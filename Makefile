# make install [PREFIX=dir] [DESTDIR=dir] [PROFILE=name]   builds and installs the C library and the tools
#     [MPICC=wrapper|none] [MPIEXEC=launcher] [IBVERBS=none]   with the MPI of mpicc and with verbs, if found
# make test                                                runs every test

PREFIX ?= /usr/local
PROFILE ?= release
CARGO_TARGET_DIR ?= target
export PREFIX DESTDIR PROFILE CARGO_TARGET_DIR

.PHONY: all install test clean

all:
	@scripts/build

install: all
	@scripts/install

test:
	@scripts/test

clean:
	cargo clean
