# Links vmImage twice: with an empty symbol table, then with the table of that first link.
# The table is last in the image, so filling it moves no symbol; the last step checks that.

ldflags := --build-id=sha1 -z max-page-size=4096 -z noexecstack $(if $(WERROR),--fatal-warnings)
linker-script := obj/arch/x86/kernel/vmImage.lds
ksyms := $(srctree)/scripts/kbuild/ksyms.py
ksyms-sources := $(ksyms) $(srctree)/scripts/kbuild/unwind.py
link-inputs := $(linker-script) $(objects) $(generated-objects)
link = $(LD) $(ldflags) -T $(linker-script) $(objects) $(generated-objects)

cmd_lds = $(CC) -E -P -x assembler-with-cpp $(cppflags) -D__ASSEMBLY__ -DLINKER_SCRIPT \
	$(KCFLAGS) -g0 $(depflags) -o $@ $<
$(linker-script): $(srctree)/arch/x86/kernel/vmImage.lds.S FORCE
	$(call if_changed_dep,lds,LDS)
-include $(linker-script).d

cmd_ksyms = $(PYTHON) -B $(ksyms) $(filter-out $(ksyms-sources),$(inputs)) >$(@:.o=.s); \
	$(CC) -c -o $@ $(@:.o=.s)
obj/generated/ksyms_empty.o: $(ksyms-sources) FORCE
	$(call if_changed,ksyms,KSYMS)
obj/generated/ksyms.o: $(ksyms-sources) obj/vmImage.first FORCE
	$(call if_changed,ksyms,KSYMS)

cmd_first_link = $(link) obj/generated/ksyms_empty.o -o $@
obj/vmImage.first: $(link-inputs) obj/generated/ksyms_empty.o FORCE
	$(call if_changed,first_link,LD)

sized-symbols = LC_ALL=C nm --size-sort --print-size $1 | grep -v ' ksym_'

# The rename keeps a QEMU that is starting from reading half an image.
cmd_link = $(link) obj/generated/ksyms.o -o obj/vmImage.second; \
	[ "$$($(call sized-symbols,obj/vmImage.first))" = "$$($(call sized-symbols,obj/vmImage.second))" ] || \
	{ echo 'error: symbols moved when the symbol table was linked in;' \
		'.ksyms must come last in the linker script' >&2; exit 1; }; \
	mv obj/vmImage.second $@
all: vmImage
vmImage: $(link-inputs) obj/generated/ksyms.o FORCE
	$(call if_changed,link,LD)
