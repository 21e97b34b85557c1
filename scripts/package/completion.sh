# shellcheck shell=bash
# The generated part is _legoprof_values KEY, which sets `words` and `files`. A KEY is "COMMAND -"
# for the options, "COMMAND OPTION" for an option's value, and "COMMAND 1" and so on for the others.
_legoprof() {
	local command=${1##*/} typed=$2 words='' files='' option='' dashes=''
	local position=1 index=1 word
	if [[ $command == legoprof ]] && ((COMP_CWORD > 1)); then
		command+=" ${COMP_WORDS[index++]}"
	fi
	for ((; index < COMP_CWORD; index++)); do
		word=${COMP_WORDS[index]}
		if [[ $option ]]; then
			[[ $word == '=' ]] || option=
		elif [[ $dashes || $word != -?* ]]; then
			((position++))
		elif [[ $word == -- ]]; then
			dashes=yes
		elif _legoprof_values "$command $word"; then
			option=$word
		fi
	done
	words='' files=''
	if [[ $option ]]; then
		_legoprof_values "$command $option"
	elif [[ ! $dashes && $typed == -* ]]; then
		_legoprof_values "$command -"
	else
		_legoprof_values "$command $position"
	fi
	COMPREPLY=()
	for word in $words; do
		[[ $word != "$typed"* ]] || COMPREPLY+=("$word")
	done
	# With no reply, readline completes file names, and quotes them.
	[[ ! $files ]] || compopt -o default 2>/dev/null
	return 0
}
