#!/bin/sh
# The guest's first process. The kernel and its log are real; the NPU is a few files in place of sysfs.
set -e
export PATH=/bin
mkdir -p /dev /proc /sys
mount -t devtmpfs dev /dev
mount -t proc proc /proc
chmod 1777 /tmp
ip link set lo up
insmod /guest/kernel_says.ko

npu=/sys/devices/pci0000:00/0000:c6:00.1
mkdir -p $npu/accel/accel0 /sys/bus/pci/devices /sys/bus/pci/drivers/amdxdna /sys/class/accel /dev/accel \
    /sys/module/amdxdna/parameters
echo 0x1022 >$npu/vendor
echo 0x17f0 >$npu/device
echo 0x11 >$npu/revision
echo 0x118000 >$npu/class
echo 1.1.2.65 >$npu/fw_version
echo 2000 >/sys/module/amdxdna/parameters/tdr_timeout_ms
ln -s /sys/bus/pci/drivers/amdxdna $npu/driver
ln -s $npu /sys/bus/pci/devices/
ln -s $npu $npu/accel/accel0/device
ln -s $npu/accel/accel0 /sys/class/accel/
mknod -m 666 /dev/accel/accel0 c 1 3

# The second serial port carries the tests' requests; the first has the console.
stty -F /dev/ttyS1 raw -echo
tree=$(echo /tmp/releasecheck-0/*)
exec "$tree/bin/ld.so" --library-path "$tree/lib" "$tree/bin/python" -I /guest/agent.py </dev/ttyS1 >/dev/ttyS1
