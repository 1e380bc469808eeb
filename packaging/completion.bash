# shellcheck shell=bash
# Bash completion for hsarr. Where it offers nothing, bash completes file names.

_hsarr() {
  local current=$2 previous=$3 command=${COMP_WORDS[1]} offer=
  local -a commands
  local -A words # A command's flags, and the choices of each of its flags that takes a value.
  # @COMMANDS@

  if ((COMP_CWORD == 1)); then
    offer="${commands[*]} --help --version"
  elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
    [[ $previous != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$current")
    return 0
  elif [[ ${words["$command $previous"]+set} ]]; then
    offer=${words["$command $previous"]}
  elif [[ $current == -* ]]; then
    offer=${words[$command]}
  fi
  mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$current")
}

complete -o default -F _hsarr hsarr
