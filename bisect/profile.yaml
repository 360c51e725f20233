description: With debug information and frame pointers, for perf and gdb.
cflags: -O2 -g -fno-omit-frame-pointer
