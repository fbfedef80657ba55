#compdef xpuctl xpud
# Completion for xpuctl and xpud. Commands and options come from their own help.

local program=${(Q)words[1]/#\~\//$HOME/} command line name action MATCH MBEGIN MEND
local -a subcommands specs match mbegin mend

if [[ $service == xpuctl ]]; then
    for line in ${(f)"$($program --help 2>/dev/null)"}; do
        [[ $line =~ '^  ([a-z]+) +(.*)' ]] && subcommands+=("$match[1]:$match[2]")
    done
    for name in ${words[2,CURRENT-1]}; do
        [[ -z $command && -n ${(M)subcommands:#$name:*} ]] && command=$name
    done
fi

for line in ${(f)"$($program $command --help 2>/dev/null)"}; do
    [[ $line =~ '^  (-[a-z], )?(--[a-z-]+)( [A-Z][^ ]*)? +(.*)' ]] || continue
    case $match[2]$match[3] in
    --device*) action='(gpu cpu)' ;;
    --priority*) action='(low normal high)' ;;
    --by*) action='(kernel label program user tenant client device)' ;;
    --sort*) action='(newest duration wait bytes)' ;;
    --drivers*) action='(level_zero cuda cpu)' ;;
    *FILE | *PATH | *DIR) action=_files ;;
    *) action=' ' ;;
    esac
    for name in $match[2] ${match[1]%, }; do
        specs+=("${name}[${match[4]//[][]/}]${match[3]:+:value:$action}")
    done
done

case $service:$command in
xpud:) specs+=(--help --version) ;;
xpuctl: | xpuctl:help) specs+=('*:command:{_describe command subcommands}') ;;
*) specs+=('*:file:_files') ;;
esac
_arguments -S $specs
