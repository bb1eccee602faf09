#!/bin/sh
# Stands in for a C compiler and an archiver. It makes the objects and libraries that it is asked for, empty.
for argument; do
    case $argument in
    *"$OUT_DIR"*.o | *"$OUT_DIR"*.a) : >>"/${argument#*/}" ;;
    esac
done
