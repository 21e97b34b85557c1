obj-y += contention.o control.o log.o record.o snapshot.o
