obj-y += command.o control.o editor.o files.o input.o param.o shell.o
