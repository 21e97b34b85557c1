obj-y += control.o drain.o events.o flight.o report.o ring.o
