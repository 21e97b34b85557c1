obj-y += control.o cost.o drain.o events.o flight.o report.o ring.o workload.o
