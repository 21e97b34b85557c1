"""Writes the shell completion, for bash and for zsh."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from shlex import quote

from interfaces import Argument, Command

_BASH = Path(__file__).with_suffix(".sh")


def _is_program(argument: Argument) -> bool:
    return "PROGRAM" in argument.value


def _bash_case(keys: Sequence[str], words: Sequence[str], files: bool = False) -> str:
    return f"\t{' | '.join(keys)}) words={quote(' '.join(words))}{' files=yes' * files} ;;"


def _bash_cases(command: Command, samples: Sequence[str]) -> Iterator[str]:
    def key(last: object) -> str:
        return quote(f"{command.name} {last}")

    yield _bash_case([key("-")], [flag for option in command.options for flag in option.flags])
    for option in command.options:
        if option.value:
            yield _bash_case(list(map(key, option.flags)), option.words, option.takes_path)
    for position, argument in enumerate(command.positionals, 1):
        if _is_program(argument):
            yield _bash_case([key(position)], samples, True)
        yield _bash_case([key("") + "[0-9]*" if argument.repeats else key(position)],
                         argument.words, argument.takes_path)


def bash(commands: Sequence[Command], tools: Sequence[Command], samples: Sequence[str]) -> str:
    names = [command.name.split()[1] for command in commands]
    return "\n".join([
        "# bash completion for legoprof, generated from its options.", "",
        "_legoprof_values() {", "\tcase $1 in",
        _bash_case(["'legoprof -'"], ["--help", "--version"]),
        _bash_case(["'legoprof 1'", "'legoprof help 1'"], names),
        *(line for command in (*commands, *tools) for line in _bash_cases(command, samples)),
        "\t*) return 1 ;;", "\tesac", "}", "", _BASH.read_text("utf-8"),
        f"complete -F _legoprof legoprof {' '.join(tool.name for tool in tools)}", ""])


def _zsh_escape(text: str) -> str:
    return re.sub(r"([][:\\$`])", r"\\\1", text)


def _zsh_value(argument: Argument) -> str:
    words = " ".join(map(_zsh_escape, argument.words))
    action = f"({words})" if words else "_files" if argument.takes_path else " "
    return f":{_zsh_escape(argument.value)}:{action}"


def _zsh_specs(command: Command, samples: Sequence[str]) -> Iterator[str]:
    for option in command.options:
        for flag in option.flags:
            joined = "=" * (bool(option.value) and flag.startswith("--"))
            yield (f"*{flag}{joined}[{_zsh_escape(option.text)}]"
                   + (_zsh_value(option) if option.value else ""))
    for argument in command.positionals:
        if _is_program(argument):
            yield f":program:{{compadd {' '.join(samples)}; _files}}"
        yield "*" * argument.repeats + _zsh_value(argument)


def zsh(commands: Sequence[Command], tools: Sequence[Command], samples: Sequence[str]) -> str:
    listed = " ".join(quote(f"{each.name.split()[1]}:{each.about[0]}") for each in commands)
    cases = (" \\\n\t".join([f"{quote(each.name)}) _arguments -S :",
                             *map(quote, _zsh_specs(each, samples))]) + " ;;"
             for each in (*commands, *tools))
    return "\n".join([
        f"#compdef legoprof {' '.join(tool.name for tool in tools)}",
        "# zsh completion for legoprof, generated from its options.", "",
        "local name=$service", f"local -a subcommands=({listed})",
        "if [[ $name == legoprof ]] && ((CURRENT > 2)); then",
        '\tname+=" $words[2]"', "\tshift words", "\t((CURRENT--))", "fi", "case $name in",
        "legoprof | 'legoprof help')",
        "\t_arguments : --help --version ':command:{_describe command subcommands}' ;;",
        *cases, "esac", ""])
