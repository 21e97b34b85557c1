obj-y += files.o stdio.o sys_file.o
