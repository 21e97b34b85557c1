# How a file is kept up to date: it is made again when a prerequisite is newer, or when its
# command or the tools' versions differ from those saved in obj/ when it was last made.

tool-versions := $(shell for tool in $(call quote,$(CC)) $(call quote,$(LD)) \
	$(call quote,$(HOSTCC)); do $$tool --version 2>/dev/null | head -n 1; done)

# Keeps the builder's paths out of what is built. Compilers take their folder's name from $PWD.
obj/%.o: export PWD := /proc/self/cwd
no-paths := -ffile-prefix-map=$(srctree)/= -ffile-prefix-map=/proc/self/cwd=.

state = obj/$(patsubst obj/%,%,$@)
inputs = $(filter-out FORCE,$^)
signature = $(cmd_$1) [$(tool-versions)]
differ = $(if $(and $(findstring $1,$2),$(findstring $2,$1)),,yes)
stale = $(or $(filter-out FORCE,$?),$(if $(wildcard $@),,missing),\
	$(call differ,$(signature),$(file <$(state).cmd)))
announce = $(if $(silent),:,$(if $(verbose),printf '%s\n' $(call quote,$(cmd_$1)),\
	printf '  %-7s %s\n' $2 $(patsubst obj/%,%,$@)))

# $(call if_changed,NAME,LABEL[,THEN]): the recipe for a target that also depends on FORCE. It
# runs $(cmd_NAME), then THEN. The record goes first and comes back last, so that a target whose
# recipe was cut short is never taken for good.
if_changed = $(if $(stale),@set -e; $(announce); mkdir -p $(@D) $(dir $(state)); \
	rm -f $(state).cmd; $(cmd_$1); $(if $3,$3;) \
	printf %s $(call quote,$(signature)) >$(state).cmd,@:)

# The same for a compiler command that has $(depflags): the target comes to depend on the headers
# that it read and on the options that they mention. Its rule must -include TARGET.d.
depflags = -MD -MF $@.raw.d
if_changed_dep = $(call if_changed,$1,$2,\
	awk -v target=$@ -f $(srctree)/scripts/kbuild/fixdep.awk $@.raw.d >$@.new.d; \
	mv $@.new.d $@.d; rm $@.raw.d)

# $(eval $(call program,OUTPUT,SOURCES,CFLAGS,LIBS[,GROUP])): a Linux program, built with
# $(HOSTCC). SOURCES are .c files, named from the top of the source. Programs of one GROUP have
# the same CFLAGS and share their objects.
cmd_hostcc = $(HOSTCC) $(no-paths) $(program-flags) $(depflags) -c -o $@ $<
cmd_hostld = $(HOSTCC) $(program-flags) -o $@ $(inputs) $(program-libs)
program-folder = obj/programs/$(or $5,$1.objects)
program-objects = $(patsubst %.c,$(program-folder)/%.o,$2)
define program
$1 $(program-objects): private program-flags := $3 $(if $(WERROR),-Werror)
$1: private program-libs := $4
$1: $(program-objects) FORCE
	$$(call if_changed,hostld,HOSTLD)
$(program-folder)/%.o: $(srctree)/%.c FORCE
	$$(call if_changed_dep,hostcc,HOSTCC)
-include $(addsuffix .d,$(program-objects))
clean-files += $1
endef
