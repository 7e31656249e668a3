#!/usr/bin/env bash
# Installs BUILD in a temporary folder, and uses it from there in each way that a user would.
# usage: run.sh BUILD [--quick]     --quick leaves out the other builds and the package
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
prefix=$work/prefix
export RELAXJIT_CACHE=off

# shellcheck source=tests/install/expect.sh
source "$root/tests/install/expect.sh"

# build_example FOLDER OUTPUT [CMAKE_FLAG]...
build_example() {
  quietly cmake -G Ninja -S "examples/$1" -B "$2" -DCMAKE_PREFIX_PATH="$prefix" "${@:3}"
  quietly cmake --build "$2"
}

quietly cmake --install "$build" --prefix "$prefix" --strip
cp -r "$root/examples" .
libraries=$(dirname "$(find "$prefix" -name librelaxjit.so)")
export PKG_CONFIG_PATH=$libraries/pkgconfig

# ---- The installed files ----

declared=$(grep -ho '^RXJ_API[^(]*' "$prefix"/include/relaxjit/*.h | grep -o 'rxj_[a-z_]*$' | sort)
expect "the libraries export what the headers declare, and nothing else" "$declared" \
  "$(nm -D --defined-only --format=just-symbols "$libraries"/librelaxjit{,_mpi}.so | sort)"
expect "only one of them links MPI" "$libraries/librelaxjit_mpi.so" \
  "$(grep -l 'libmpi[.]so' "$libraries"/librelaxjit*.so "$prefix/bin/relaxjit")"

llvm_headers=$("$(sed -n 's/^LLVM_CONFIG:FILEPATH=//p' "$build/CMakeCache.txt")" --includedir)
read -ra flags <<<"$(pkg-config --cflags relaxjit) -isystem $llvm_headers"
flags+=(-isystem "$(pkg-config --variable=includedir mpi-c)" -DOMPI_SKIP_MPICXX)
for header in "$prefix"/include/relaxjit/*.h; do
  for compiler in "cc -x c -std=c11" "c++ -x c++ -std=c++11"; do
    expect "${header##*/} alone, by $compiler" "" \
      "$($compiler -Wall -Wextra -fsyntax-only "${flags[@]}" "$header" 2>&1)"
  done
done

expect "the runtime is under 300 KiB" "$libraries/librelaxjit_runtime.so.0" \
  "$(find "$libraries/librelaxjit_runtime.so.0" -size -300k)"
expect "the man page has every command" \
  "$("$prefix/bin/relaxjit" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')" \
  "$(sed -n '/^.SH COMMANDS/,/^.SH/s/^.B \([a-z]*\)$/\1/p' "$prefix/share/man/man1/relaxjit.1")"

# ---- The examples ----

build_example c from_c
expect "C, through find_package" "13 24" "$(from_c/first examples/c/model.py)"
# The tokens are those of the same network in numpy, without a cache.
expect "C, token by token" "27 12 29 29 29 29 29 29 29 29 29 29 29 29 29 29 29 29 29 29" \
  "$(from_c/generate examples/stateful/model.py examples/stateful/weights.npz)"

read -ra flags <<<"$(pkg-config --cflags --libs relaxjit)"
cc examples/c/first.c "${flags[@]}" -Wl,-rpath,"$libraries" -o first
expect "C, through pkg-config" "13 24" "$(./first examples/c/model.py)"

build_example aot ahead
expect "ahead of time" "triangle 0.957" "$(ahead/classify examples/aot/triangle.pgm)"
expect "which loads no library" 0 "$(readelf --dynamic ahead/classify | grep -c NEEDED || true)"

build_example jit in_a_jit
expect "inside another JIT" $'5.5\n7\n-4' \
  "$(in_a_jit/calc 'sum(x * x) / 4 - max(sqrt(x))' '1 + 2 * 3' 'max(0 - x) * sum(1)')"

# stops_in_a_kernel COMMAND...
stops_in_a_kernel() {
  gdb -nx -batch -ex 'set breakpoint pending on' -ex 'break rxj_bind' -ex 'break rxj_call' -ex run \
    -ex delete -ex 'rbreak ^kernel\.' -ex continue --args "$@" 2>&1 |
    sed -n 's/.*Breakpoint [0-9]*, .* in \(kernel\.[a-z]*\).*/\1/p'
}

expect "GDB names a kernel" kernel.matmul "$(stops_in_a_kernel from_c/first examples/c/model.py)"
expect "and in the host's JIT" kernel.total "$(stops_in_a_kernel in_a_jit/calc 'sum(x)')"
JITDUMPDIR=$work quietly "$prefix/bin/relaxjit" run examples/c/model.py --random-inputs \
  --config relaxjit.perf=true
expect "perf's dump names a kernel" kernel.matmul \
  "$(grep -aho 'kernel\.matmul' .debug/jit/*/*.dump | sort -u)"

[[ ${2:-} == --quick ]] && exit

[[ $(uname -m) != x86_64 ]] || "$root/tests/install/static.sh" "$prefix"

# FetchContent goes through add_subdirectory. It takes what is committed.
build_example c fetched -DRELAXJIT_GIT="file://$root"
expect "C, through FetchContent" "13 24" "$(fetched/first examples/c/model.py)"

quietly cpack --config "$build/CPackConfig.cmake" -B package
dpkg-deb --extract package/relaxjit_*.deb unpacked
expect "the Debian package runs" "$("$prefix/bin/relaxjit" --version)" \
  "$(unpacked/usr/bin/relaxjit --version)"
expect "and depends on LLVM" libllvm "$(dpkg-deb --field package/*.deb Depends | grep -o libllvm)"
