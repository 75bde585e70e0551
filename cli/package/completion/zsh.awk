# Prints the completion for zsh.

function action(name,    kind)
{
    kind = kind_of(name)
    if (kind == "choice")
        return ":value:(" choices_of(name) ")"
    return ":" tolower(name) ":" \
        (kind == "file" ? "_files" : kind == "folder" ? "_files -/" : kind == "pid" ? "_pids" : " ")
}

function print_options(c,    o, text, takes)
{
    for (o = 1; o <= options[c]; o++) {
        text = help[c, o]
        gsub(/\[/, "(", text)
        gsub(/\]/, ")", text)
        takes = value[c, o] != ""
        text = "[" text "]" (takes ? action(value[c, o]) : "")
        print "        " quoted("*--" long[c, o] (takes ? "=" : "") text) " \\"
        if (letter[c, o] != "")
            print "        " quoted("*-" letter[c, o] (takes ? "+" : "") text) " \\"
    }
}

BEGIN {
    print "#compdef alloctrace"
    print "# Made from alloctrace --help."
    print "local dashes=${words[(i)--]} command"
    print "if ((dashes < CURRENT)); then"
    print "    shift $dashes words"
    print "    ((CURRENT -= dashes))"
    print "    _normal"
    print "    return"
    print "fi"
    print "((CURRENT == 2)) || command=$words[2]"
    print "case $command in"
    for (c = 1; c <= commands; c++) {
        print command[c] ")"
        print "    shift words"
        print "    ((CURRENT--))"
        print "    _arguments -s \\"
        print_options(c)
        print "        '*:trace:_files'"
        print "    ;;"
    }
    print "*)"
    print "    local -a commands=("
    for (c = 1; c <= commands; c++)
        print "        " quoted(command[c] ":" summary[c])
    print "    )"
    print "    ((CURRENT > 2)) || _describe command commands"
    print "    _arguments -s \\"
    print_options(0)
    print "        && return"
    print "    ((compstate[nmatches]))"
    print "    ;;"
    print "esac"
}
