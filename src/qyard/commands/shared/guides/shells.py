"""Each shell's completion script. It only relays the line to `qyard completion --line`, which does the thinking."""

from qyard.commands.shared.guides import catalogue

# Bash replaces only what follows the last =, : or @, which it passes as $2.
_BASH = r"""_qyard() {
    local kind typed word kept
    COMPREPLY=()
    {
        IFS=$'\t' read -r kind typed
        kept=${typed%"$2"}
        while IFS=$'\t' read -r word _; do COMPREPLY+=("${word#"$kept"}"); done
    } < <(qyard completion --line "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
    case $kind in
        files) compopt -o default ;;
        folders) compopt -o dirnames ;;
    esac
}
complete -F _qyard PROGRAMS
"""
_ZSH = r"""#compdef PROGRAMS
_qyard() {
    local -a lines
    lines=("${(@f)$(qyard completion --line "${words[1,CURRENT-1]} $IPREFIX$PREFIX" 2>/dev/null)}")
    case $lines[1] in
        files*) compset -P '--*='; _files ;;
        folders*) compset -P '--*='; _files -/ ;;
        *)  shift lines
            lines=("${(@)${(@)${(@)lines//:/\\:}%$'\t'}/$'\t'/:}")
            _describe argument lines ;;
    esac
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _qyard; else compdef _qyard PROGRAMS; fi
"""
_FISH = r"""function __qyard_complete
    set -l lines (qyard completion --line (commandline -cp | string collect) 2>/dev/null)
    switch "$lines[1]"
        case 'files*'
            __fish_complete_path (commandline -ct | string unescape)
        case 'folders*'
            __fish_complete_directories (commandline -ct | string unescape)
        case '*'
            string join \n -- $lines[2..]
    end
end
for program in PROGRAMS
    complete -c $program -e
    complete -c $program -f -a '(__qyard_complete)'
end
"""
SCRIPTS = {"bash": _BASH, "zsh": _ZSH, "fish": _FISH}


def script(shell: str) -> str:
    return SCRIPTS[shell].replace("PROGRAMS", " ".join(catalogue.programs()))


def files() -> dict[str, str]:
    """By path under `share`. Bash and fish look for a file with the command's name."""
    found = {"zsh/site-functions/_qyard": script("zsh")}
    for program in catalogue.programs():
        found[f"bash-completion/completions/{program}"] = script("bash")
        found[f"fish/vendor_completions.d/{program}.fish"] = script("fish")
    return found
