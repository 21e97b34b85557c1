obj-y += collect.o control.o merge.o record.o report.o stream.o
