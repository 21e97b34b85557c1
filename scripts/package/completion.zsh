#compdef legoprof lego-memd lego-rpcbench
# legoprof completes its own words, through argcomplete. _gnu_generic reads a program's --help.
if [[ $service == legoprof ]]; then
	autoload -U bashcompinit && bashcompinit
	eval "$(register-python-argcomplete --no-defaults legoprof)"
	eval "$_comps[legoprof]"
else
	_gnu_generic
fi
