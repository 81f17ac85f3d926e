# Formats cents: price 1999 gives 19.99.
price() {
    echo "$(($1 / 100)).$(($1 % 100))"
}
