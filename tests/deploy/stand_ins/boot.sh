#!/bin/sh
# Runs as process 1 of new mount and process namespaces. It lays an overlay in memory over this
# computer's root, makes that look like a fresh Raspberry Pi OS, and starts a real sshd in it.
# Nothing after the chroot can reach the computer's own files, users or services.
set -eu
folder=$1 python=$2 port=$3
shift 3 # the rest are folders that the tests' Python needs
root=$folder/root

mkdir "$folder/memory" "$root"
mount -t tmpfs none "$folder/memory"
mkdir "$folder/memory/upper" "$folder/memory/work"
mount -t overlay none -o "lowerdir=/,upperdir=$folder/memory/upper,workdir=$folder/memory/work" "$root"
for private in boot dev home run etc/ssh etc/sudoers.d usr/local/sbin; do
    mkdir -p "$root/$private"
    mount -t tmpfs -o mode=755 none "$root/$private"
done
mount -t proc none "$root/proc"
for device in null zero urandom tty; do
    touch "$root/dev/$device"
    mount --bind "/dev/$device" "$root/dev/$device"
done
for needed in "$@"; do
    [ -e "$root$needed" ] || { mkdir -p "$root$needed" && mount --bind -o ro "$needed" "$root$needed"; }
done
for package in ${SHADEGATE_TEST_DEBS:+"$SHADEGATE_TEST_DEBS"/*.deb}; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
done
cp -a "$folder/seed" "$root/seed"

exec chroot "$root" /bin/sh -eu -s "$python" "$port" "$@" <<'INSIDE'
python=$1 port=$2
shift 2
for needed in "$@"; do
    while needed=$(dirname "$needed") && [ "$needed" != / ]; do chmod o+x "$needed" || true; done
done
rm -f /usr/bin/python3
printf '#!/bin/sh\nexec %s "$@"\n' "$python" > /usr/bin/python3
chmod 755 /usr/bin/python3
# The system's Python starts with no packages, and pip has no index.
system=$(/usr/bin/python3 -I -c 'import site; print(site.getsitepackages()[0])')
mkdir -p "$system"
mount -t tmpfs -o mode=755 none "$system"
ln -s "$system" /seed/system-packages
printf '[global]\nno-index = true\n' > /etc/pip.conf
rm -rf /etc/xdg/pip

for tool in apt-get dpkg journalctl systemctl; do
    printf '#!/bin/sh\nexec /usr/bin/python3 -IS /seed/system.py %s "$@"\n' $tool > /usr/local/sbin/$tool
    chmod 755 /usr/local/sbin/$tool
done
rm -f /etc/os-release
echo VERSION_CODENAME=bookworm > /etc/os-release
mkdir -p /boot/firmware /run/sshd /home/pi/.ssh
cp /seed/config.txt /boot/firmware/
install -d -m 777 /srv/virtual-pi

for group in video gpio spi input dialout; do groupadd --force --system $group; done
id sshd || useradd --system sshd
id pi || useradd pi
usermod --password '*' --home /home/pi --shell /bin/sh pi
cp /seed/key.pub /home/pi/.ssh/authorized_keys
echo "127.0.0.1 localhost $(uname -n)" > /etc/hosts
printf 'Defaults secure_path=/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin\n' > /etc/sudoers
printf 'root ALL=(ALL) ALL\npi ALL=(ALL) NOPASSWD: ALL\n' >> /etc/sudoers
chmod 440 /etc/sudoers
ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/host_key
exec /usr/sbin/sshd -D -e -f /dev/null -h /etc/ssh/host_key -o "ListenAddress 127.0.0.1:$port" \
    -o 'AllowUsers pi' -o 'AuthenticationMethods publickey'
INSIDE
