# Counts things: count 1 apple gives "1 apple".
count() {
    echo "$1 $2"
}
