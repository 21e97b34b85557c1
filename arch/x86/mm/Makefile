obj-y += pgtable.o tlb.o
