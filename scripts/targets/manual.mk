.PHONY: pictures

## pictures: Remake the manual's screenshots, from real runs
pictures:
	$(Q)$(PYTHON) -B scripts/pictures.py
