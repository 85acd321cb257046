#!/bin/sh
# The guest's first process. The agent loads amdxdna itself, afresh for each test.
set -e
export PATH=/bin
mkdir -p /dev /proc /sys
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t debugfs debug /sys/kernel/debug
chmod 1777 /tmp
chown -R user /tmp/releasecheck-1000
echo 0 >/proc/sys/kernel/dmesg_restrict
ip link set lo up
while read -r module; do
    insmod "/modules/$module.ko"
done </modules/needed

# The second serial port carries the tests' requests; the first has the console.
stty -F /dev/ttyS1 raw -echo
tree=$(echo /tmp/releasecheck-0/*)
"$tree/bin/ld.so" --library-path "$tree/lib" "$tree/bin/python" -I /guest/agent.py </dev/ttyS1 >/dev/ttyS1
