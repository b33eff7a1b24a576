#!/bin/sh
# Programs read and write descriptors that a shell opened for them.
# expect: zeros.dat posix writes=10 bytes_written=640 bytes_read=640
# expect: copy.dat posix writes=5 bytes_written=640
dd if=/dev/zero bs=64 count=10 status=none >zeros.dat
exec 3>copy.dat
dd bs=128 status=none <zeros.dat >&3
