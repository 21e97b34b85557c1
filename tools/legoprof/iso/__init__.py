"""`legoprof iso`: a GRUB image that boots the kernel on a PC, from a disc or a USB stick."""
