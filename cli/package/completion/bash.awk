# Prints the completion for bash. It needs no other package, but uses bash-completion if it is there.

function reply(name,    kind)
{
    kind = kind_of(name)
    if (kind == "choice")
        return "words=" quoted(choices_of(name))
    if (kind == "pid")
        return "words=$(cd /proc && echo [0-9]*)"
    if (kind == "nothing")
        return ":"
    return "compopt -o " (kind == "file" ? "default" : "dirnames")
}

function print_command(c,    o, names)
{
    print "    " (c ? command[c] : "*") ")"
    print "        case $previous in"
    for (o = 1; o <= options[c]; o++) {
        names = names " --" long[c, o]
        if (value[c, o] != "")
            print "        " (letter[c, o] == "" ? "" : "-" letter[c, o] " | ") "--" long[c, o] ") " \
                reply(value[c, o]) " ;;"
    }
    print "        *) options=" quoted(trim(names)) (c ? "" : " recording=1") " ;;"
    print "        esac"
    print "        ;;"
}

BEGIN {
    print "# Completion for alloctrace, made from its --help."
    print "_alloctrace() {"
    print "    local word=$2 previous=$3 command='' words='' options='' recording='' i"
    print "    for ((i = 1; i < COMP_CWORD; i++)); do"
    print "        [[ ${COMP_WORDS[i]} == -- ]] || continue"
    print "        if declare -F _command_offset >/dev/null; then"
    print "            _command_offset $((i + 1))"
    print "        else"
    print "            ((COMP_CWORD > i + 1)) || mapfile -t COMPREPLY < <(compgen -c -- \"$word\")"
    print "            compopt -o default"
    print "        fi"
    print "        return"
    print "    done"
    print "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}"
    print "    ((COMP_CWORD == 1)) || command=${COMP_WORDS[1]}"
    print "    case $command in"
    for (c = 1; c <= commands; c++)
        print_command(c)
    print_command(0)
    print "    esac"
    print "    if [[ $options && $word != -* && $COMP_CWORD == 1 ]]; then"
    print "        words=" quoted(command_names)
    print "    elif [[ $options && ($word == -* || $recording) ]]; then"
    print "        words=$options"
    print "    elif [[ $options ]]; then"
    print "        compopt -o default"
    print "    fi"
    print "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")"
    print "}"
    print "complete -F _alloctrace alloctrace"
}
