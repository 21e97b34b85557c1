obj-y += kernel/ mm/
