# Adds up its arguments.
total() {
    sum=0
    for cents in "$@"; do
        sum=$((cents))
    done
    echo "$sum"
}
