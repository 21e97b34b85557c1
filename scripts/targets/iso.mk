# The bootable image.

.PHONY: iso

## iso: Build legoprof.iso, for BIOS and UEFI; it runs a sample or APP='PROGRAM ARG...'
iso: all
	$(Q)scripts/legoprof iso --kernel $(image) -o $(out)/legoprof.iso $(ARGS) $(if $(APP),-- $(APP))
