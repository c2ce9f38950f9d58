#!/bin/sh
# Usage: build_system.sh FOLDER LGPIO_SOURCE_ARCHIVE
# Installs Debian Trixie in FOLDER, and builds the two things that Debian does not ship: the
# kernel's GPIO simulator and lgpio.
set -eu
root=$1 lgpio=$2

system="systemd-sysv udev dbus kmod openssh-server sudo linux-image-amd64 initramfs-tools zstd
    e2fsprogs gpiod procps python3-venv python3-numpy python3-evdev python3-spidev
    python3-libcamera python3-pil mosquitto"
builders="gcc make swig xz-utils linux-headers-amd64 linux-source python3-dev python3-setuptools"

mmdebstrap --variant=apt --skip=check/empty --include="$system $builders" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt=force-unsafe-io \
    --setup-hook='mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"
        echo MODULES=list > "$1/etc/initramfs-tools/conf.d/small"
        printf "virtio_pci\nvirtio_blk\next4\n" > "$1/usr/share/initramfs-tools/modules.d/disk"' \
    trixie "$root"

cp "$lgpio" "$root/tmp/lgpio.tar.gz"
chroot "$root" env -i PATH=/usr/sbin:/usr/bin sh -eu -s $builders <<'INSIDE'
cd /tmp
kernel=$(ls /lib/modules)
mkdir gpio-sim lgpio

tar -xf /usr/src/linux-source-*.tar.xz -C gpio-sim --wildcards --transform 's,.*/,,' \
    '*/drivers/gpio/gpio-sim.c' '*/kernel/irq/irq_sim.c'
# Debian's kernel lacks the simulator's interrupts too, and a module cannot call irq_to_desc.
sed -i 's/handle_simple_irq(irq_to_desc(irqnum))/generic_handle_irq(irqnum)/' gpio-sim/irq_sim.c
printf '#include <linux/module.h>\nMODULE_LICENSE("GPL");\n' >> gpio-sim/irq_sim.c
echo 'obj-m := gpio-sim.o irq_sim.o' > gpio-sim/Kbuild
make -s -C "/lib/modules/$kernel/build" M=/tmp/gpio-sim modules
install -D -t "/lib/modules/$kernel/extra" gpio-sim/*.ko
depmod "$kernel"

tar -xf lgpio.tar.gz -C lgpio --strip-components 1
(cd lgpio && PYPI=1 CFLAGS=-std=gnu11 python3 setup.py -q build --build-lib /usr/lib/python3/dist-packages)

apt-get purge -qq --auto-remove "$@" >/dev/null 2>&1
rm -rf /tmp/*
INSIDE
