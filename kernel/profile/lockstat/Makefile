obj-y += contention.o control.o cost.o log.o record.o snapshot.o
