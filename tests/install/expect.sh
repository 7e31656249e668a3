# What the scripts here share.

# expect WHAT EXPECTED FOUND
expect() {
  [[ $2 == "$3" ]] || { printf 'FAIL %s\nexpected: %s\nfound:    %s\n' "$@" && exit 1; }
  echo "ok   $1"
}

quietly() {
  "$@" >log 2>&1 || { cat log && exit 1; }
}
