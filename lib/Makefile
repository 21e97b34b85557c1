obj-y += cpio.o format.o histogram.o line_ring.o math.o sort.o string.o tally.o text.o
