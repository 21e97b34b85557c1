# shellcheck shell=bash
# legoprof completes its own words, through argcomplete. _longopt reads a program's --help.
eval "$(register-python-argcomplete --no-defaults legoprof)"
complete -F _longopt lego-memd lego-rpcbench
