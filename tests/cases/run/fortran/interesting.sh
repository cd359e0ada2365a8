#!/bin/sh
# The program builds, and dies of a null pointer.
gfortran -fsyntax-only -Werror=uninitialized case.f90 2>/dev/null || exit 1
gfortran -fno-backtrace case.f90 -o app 2>/dev/null || exit 1
timeout 5 ./app >/dev/null 2>&1
[ $? -eq 139 ]
