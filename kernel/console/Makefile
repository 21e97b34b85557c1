obj-y += command.o control.o editor.o files.o initrd.o input.o left_out.o param.o shell.o table.o
