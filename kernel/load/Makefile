obj-y += load.o mixed.o split.o
