#!/usr/bin/env bash
# Links examples/aot statically and runs it in an empty root: on this CPU, on older ones and on Arm.
# usage: static.sh PREFIX     (where relaxjit is installed; on x86-64, with qemu and Arm's gcc)
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
prefix=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# shellcheck source=tests/install/expect.sh
source "$root/tests/install/expect.sh"
example=$root/examples/aot

# ship FOLDER RUNTIME_PREFIX COMPILER [BUILD_FLAG]...: fills FOLDER with a program and an image.
ship() {
  local flags
  read -ra flags < <(PKG_CONFIG_PATH=$(dirname "$(find "$2" -name relaxjit-runtime.pc)") \
    pkg-config --static --cflags --libs relaxjit-runtime)
  "$prefix/bin/relaxjit" build "$root/examples/shapes/model.py" --output shapes.o \
    --weights "$root/examples/shapes/weights.safetensors" "${@:4}"
  mkdir "$1"
  "$3" -static -Wl,--fatal-warnings -I. "$example/classify.c" shapes.o "${flags[@]}" -o "$1/classify"
  cp "$example/triangle.pgm" "$1"
}

# inside FOLDER COMMAND...
inside() {
  if ((EUID == 0)); then chroot "$@"; else unshare --map-root-user chroot "$@"; fi 2>&1 || true
}

# The probability is PyTorch's, for this image's 100 shades.
answer="triangle 0.957"

ship here "$prefix" cc
expect "one static binary classifies an image in an empty root" "$answer" \
  "$(inside here /classify triangle.pgm)"
for compiler in "cc -x c -std=c11" "c++ -x c++ -std=c++11"; do
  expect "a built header alone, by $compiler" "" "$(echo '#include "shapes.h"' |
    $compiler -Wall -Wextra -Wconversion -Wcast-qual -fsyntax-only -I"$prefix/include" - 2>&1)"
done

ship beside "$prefix" cc --store-weights external
expect "it misses its file of weights" \
  "the library's weights: /shapes.weights: No such file or directory" \
  "$(inside beside /classify triangle.pgm)"
mv shapes.weights beside
expect "and finds it beside itself, with no /proc" "$answer" "$(inside beside /classify triangle.pgm)"

# on_cpu NAME: the answer, and the levels whose kernels the emulator came upon.
on_cpu() {
  qemu-x86_64 -cpu "$1" -d in_asm -D trace levels/classify levels/triangle.pgm 2>errors ||
    grep -v '^qemu' errors
  sed -n 's/^IN: kernel\..*\.x86_64_//p' trace | sort -u
}

ship levels "$prefix" cc --cpu x86-64-v4,x86-64-v2,x86-64-v3
expect "of several levels, Haswell takes the third" "$answer"$'\nv3' "$(on_cpu Haswell)"
expect "Nehalem takes the second" "$answer"$'\nv2' "$(on_cpu Nehalem)"
expect "and a Core 2 is refused" "the code needs a CPU with popcnt, which this one lacks" \
  "$(on_cpu core2duo)"

quietly cmake -G Ninja -S "$root" -B arm-build --toolchain "$root/cmake/aarch64-linux-gnu.cmake" \
  -DRELAXJIT_COMPILER=OFF -DCMAKE_BUILD_TYPE=Debug
quietly cmake --build arm-build
quietly cmake --install arm-build --prefix arm-prefix
ship arm arm-prefix aarch64-linux-gnu-gcc --triple aarch64-linux-gnu --cpu generic,neoverse-n1
cp "$(command -v qemu-aarch64-static)" arm/qemu
for cpu in cortex-a53 neoverse-n1; do
  expect "its Arm build gives the same answer on a $cpu" "$answer" \
    "$(inside arm /qemu -cpu $cpu /classify triangle.pgm)"
done
