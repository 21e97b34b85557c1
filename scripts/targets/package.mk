# The goals that install legoprof.

.PHONY: host-tools check-prefix install uninstall deb-pkg fresh-root

PREFIX ?= /usr/local
package = env PYTHONPATH=tools $(PYTHON) -B scripts/package/package.py --out=$(out) \
	--prefix=$(call quote,$(value PREFIX)) --destdir=$(call quote,$(value DESTDIR))

## host-tools: Build the programs that run on the host: for RDMA, traces and page references
host-tools: rdma-tools trace-tool replay-tool

check-prefix:
	$(Q)$(package) check

## install: Build, then install under PREFIX=DIR (/usr/local), itself under DESTDIR=DIR
install: check-prefix host-tools all
	$(Q)$(locked) $(package) $@

## uninstall: Remove what install put under the same PREFIX and DESTDIR
uninstall:
	$(Q)$(package) $@

## deb-pkg: Build, then make a Debian package in the output folder
deb-pkg: host-tools all
	$(Q)$(locked) $(package) $@

## fresh-root: Try the README and the package in minimal Debian roots; ARGS name the steps
fresh-root:
	$(Q)$$([ "$$(id -u)" = 0 ] || echo sudo --preserve-env=MIRROR,SUITE) \
		scripts/package/fresh-root $(ARGS)
