#!/bin/sh
# Takes the place of `ar` and `lib.exe` in a type check, where a library of C must exist and is never read.
for argument; do
  case $argument in
    *.a) : > "${argument#-out:}" ;;
  esac
done
