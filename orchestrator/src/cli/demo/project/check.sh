# Usage: sh check.sh price|total|count|refund
for file in lib/*.sh; do . "./$file"; done

expect() {
    wanted=$1
    shift
    [ "$("$@")" = "$wanted" ] || { echo "$* gave $("$@"), not $wanted"; exit 1; }
}

case $1 in
    price) expect 19.99 price 1999; expect 12.05 price 1205 ;;
    total) expect 0 total; expect 600 total 100 200 300 ;;
    count) expect "1 apple" count 1 apple; expect "3 apples" count 3 apple ;;
    refund) expect 0.05 price 5; expect -2.50 price -250 ;;
    *) exit 2 ;;
esac
echo "$1 passes"
