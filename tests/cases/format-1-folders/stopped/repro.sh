#!/bin/sh
# Exits with 0 if the bug shows, 1 if it does not, and 2 if that cannot be told.
# NVCC names the compiler; without it, nvcc is taken from PATH.
NVCC=$(command -v "${NVCC:-nvcc}") || { echo "no nvcc found: set NVCC" >&2; exit 2; }
case $NVCC in /*) ;; *) NVCC=$PWD/$NVCC ;; esac
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
cp -R "$(dirname "$0")"/. "$work" && cd "$work" && chmod -R u+w . || exit 2
export LC_ALL=C TMPDIR="$work"
unset NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS
for _ in $(seq 1); do
  ("$NVCC" -cubin -DUNUSED=secret -arch=sm_75 repro.cu) >output 2>&1
  status=$?
  cat output
  if [ "$status" -ne 0 ] && grep -v '^ ' output | grep -qF -- 'Parsing error near'; then
    echo "the bug shows (exit status $status)"
    exit 0
  fi
done
echo "the bug does not show (exit status $status)"
exit 1
