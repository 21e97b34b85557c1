# Turns the compiler's dependency file into the one that make reads, for -v target=FILE.
#
# Every object reads autoconf.h, so depending on it would rebuild all of them for any option.
# It is replaced by obj/config/CONFIG_X for each option that the files read mention; such a
# file changes only when its option does.

function add_options(path, line, name) {
	while ((getline line <path) > 0) {
		while (match(line, /CONFIG_[A-Za-z0-9_]+/)) {
			name = substr(line, RSTART, RLENGTH)
			line = substr(line, RSTART + RLENGTH)
			if (!seen[name]++)
				options = options " obj/config/" name
		}
	}
	close(path)
}

{
	for (i = 1; i <= NF; i++) {
		if ($i == "\\" || $i ~ /:$/ || $i ~ /generated\/autoconf\.h$/ || seen[$i]++)
			continue
		files = files " " $i
		if ($i !~ /^\/usr\/(include|lib)\//)
			add_options($i)
	}
}

END {
	print target ":" files " $(wildcard" options ")"
	# An empty rule, so that a deleted header rebuilds its users rather than stops make.
	print files ":"
}
