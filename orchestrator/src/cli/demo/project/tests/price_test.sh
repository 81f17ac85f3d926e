. ./lib/price.sh

expect() {
    [ "$(price "$1")" = "$2" ] || { echo "price $1 gave $(price "$1"), not $2"; exit 1; }
}

expect 1999 19.99
expect 1205 12.05
expect 700 7.00
echo "all prices are right"
