# Prints the completion for fish.

function argument(name,    kind)
{
    kind = kind_of(name)
    if (kind == "choice")
        return " -xa " quoted(choices_of(name))
    if (kind == "folder")
        return " -xa '(__fish_complete_directories)'"
    if (kind == "pid")
        return " -xa '(__fish_complete_pids)'"
    return kind == "file" ? " -rF" : " -x"
}

BEGIN {
    print "# Completion for alloctrace, made from its --help."
    print "function __alloctrace_is"
    print "    set -l words (commandline -opc)"
    print "    set -l part record"
    print "    contains -- \"$words[2]\" " command_names "; and set part $words[2]"
    print "    contains -- -- $words; and set part launch"
    print "    test $part = $argv[1]"
    print "end"
    print "function __alloctrace_launched"
    print "    set -l words (commandline -opc)"
    print "    set -e words[1..(contains -i -- -- $words)]"
    print "    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))"
    print "end"
    print "complete -c alloctrace -n '__alloctrace_is launch' -xa '(__alloctrace_launched)'"
    print "complete -c alloctrace -n '__alloctrace_is record' -f"
    for (c = 1; c <= commands; c++)
        print "complete -c alloctrace -n 'test (count (commandline -opc)) = 1' -a " command[c] \
            " -d " quoted(summary[c])
    for (c = 0; c <= commands; c++)
        for (o = 1; o <= options[c]; o++)
            print "complete -c alloctrace -n '__alloctrace_is " (c ? command[c] : "record") "'" \
                (letter[c, o] == "" ? "" : " -s " letter[c, o]) " -l " long[c, o] \
                (value[c, o] == "" ? "" : argument(value[c, o])) " -d " quoted(help[c, o])
}
