# Reads the --help of `program` and of each of its commands, for the scripts beside this one.
#
#   command[c], summary[c]    for c from 1 to commands; command 0 is recording, which has no name
#   long[c, o], letter[c, o]  for o from 1 to options[c], without their dashes
#   value[c, o], help[c, o]   value is "" for an option that takes none

function read_help(c,    pipe, line, part, o, gap)
{
    pipe = program " " command[c] " --help"
    while ((pipe | getline line) > 0) {
        if (line ~ /^(Commands|Options)/ || line == "") {
            part = substr(line, 1, 7)
        } else if (part == "Command" && c == 0) {
            sub(/^ +/, "", line)
            command[++commands] = substr(line, 1, index(line, " ") - 1)
            sub(/^[^ ]+ +/, "", line)
            summary[commands] = line
        } else if (part == "Options" && line ~ /^  (-.,|   ) --/) {
            o = ++options[c]
            letter[c, o] = line ~ /^  -/ ? substr(line, 4, 1) : ""
            line = substr(line, 9) "  "
            gap = index(line, "  ")
            help[c, o] = trim(substr(line, gap))
            line = substr(line, 1, gap - 1) " "
            long[c, o] = substr(line, 1, index(line, " ") - 1)
            value[c, o] = trim(substr(line, index(line, " ")))
        } else if (part == "Options") {
            help[c, o] = trim(help[c, o] " " trim(line))
        }
    }
    if (close(pipe) != 0 || !options[c])
        exit 1
}

function trim(text)
{
    gsub(/^ +| +$/, "", text)
    return text
}

# What a value is completed with: "choice", "file", "folder", "pid" or "nothing".
function kind_of(name)
{
    if (name ~ /\|/)
        return "choice"
    if (name ~ /^(FILE|OUT)$/)
        return "file"
    return name == "DIR" ? "folder" : name == "PID" ? "pid" : "nothing"
}

function choices_of(name)
{
    gsub(/\|/, " ", name)
    return name
}

# All three shells read this form.
function quoted(text)
{
    gsub(/'/, "'\"'\"'", text)
    return "'" text "'"
}

BEGIN {
    for (c = 0; c <= commands; c++)
        read_help(c)
    for (c = 1; c <= commands; c++)
        command_names = trim(command_names " " command[c])
}
