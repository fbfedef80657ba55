# shellcheck shell=bash
# Completion for xpuctl and xpud. Commands and options come from their own help.

# The options in a help text, one to a line. One that takes a value is followed by its name.
_xpud_options() {
    "$@" --help 2>/dev/null | sed -nE '
        s/^  --help, --version$/--help\n--version/p
        s/^  (-[a-z]), (--[a-z-]+)( [A-Z][^ ]*)?.*/\1\3\n\2\3/p
        s/^  (--[a-z-]+)( [A-Z][^ ]*)? .*/\1\2/p'
}

_xpud_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current")
}

# With no reply, bash offers files.
_xpud_complete() {
    local program=${1/#\~\//$HOME/} current=$2 previous=$3 commands='' command=() word
    if [[ $program == *xpuctl ]]; then
        commands=$("$program" --help 2>/dev/null | sed -nE 's/^  ([a-z]+) .*/\1/p')
    fi
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -- ]] || return 0
        if [[ ${#command[@]} == 0 && $word && $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]]; then
            command=("$word")
        fi
    done

    local options
    options=$(_xpud_options "$program" "${command[@]}")
    if [[ $'\n'$options == *$'\n'"$previous "* ]]; then
        case $previous in
        --device) _xpud_offer 'gpu cpu' ;;
        --priority) _xpud_offer 'low normal high' ;;
        --by) _xpud_offer 'kernel label program user tenant client device' ;;
        --sort) _xpud_offer 'newest duration wait bytes' ;;
        --drivers) _xpud_offer 'level_zero cuda cpu' ;;
        esac
    elif [[ $current == -* || ! $commands ]]; then
        _xpud_offer "$(cut -d ' ' -f 1 <<<"$options")"
    elif [[ ${command[0]-help} == help ]]; then
        _xpud_offer "$commands"
    fi
}

complete -o default -F _xpud_complete xpuctl xpud
