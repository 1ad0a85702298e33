# Turns `gpupulse --help` into sections of the man page.
function roff(text) {
    gsub(/-/, "\\-", text)
    gsub(/\^/, "\\(ha", text)
    return "\\&" text
}

/^[A-Z][a-z]+( \(.*\))?:$/ {
    section = toupper($1)
    sub(/:/, "", section)
    print ".SH " section
    next
}

section == "" || NF == 0 { next }

/^  --/ {
    print ".TP\n.B " roff($1)
    $1 = ""
    initial = $0
    next
}

section == "OPTIONS" {
    sub(/^ +/, "")
    print roff($0 initial)
    next
}

{
    words = $2 ~ /^[A-Z][A-Z]+$/ && section == "COMMANDS" ? $1 " " $2 : $1
    text = substr($0, length(words) + 3)
    sub(/^ +/, "", text)
    print ".TP\n.B " roff(words) "\n" roff(text)
}
