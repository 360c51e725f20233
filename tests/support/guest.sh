#!/bin/sh
# The init of a User-Mode Linux guest: runs $work/job.sh on the host's files, then powers off.
# The kernel hands us `work` from its command line. Only that folder is writable.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/run LANG=C.UTF-8
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mkdir -p /dev/pts
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /run
mkdir -p /run/lock /run/work /run/lib /run/kept
mount -t hostfs -o "${work:?}" none /run/work

# ovsdb-server wants a writable /tmp, and the checkout may lie below the host's.
top=$(echo "$0" | cut -d/ -f1-3)
mount --bind "$top" /run/kept
mount -t tmpfs tmpfs /tmp
mkdir -p "$top"
mount --move /run/kept "$top"

# Let the kernel load its modules on demand, as a user's does.
ln -s /usr/lib/uml/modules /run/lib/modules
printf '#!/bin/sh\nexec /sbin/modprobe -d /run "$@"\n' >/run/modprobe
chmod +x /run/modprobe
echo /run/modprobe >/proc/sys/kernel/modprobe
/run/modprobe ipv6

cd /run/work && sh -ex job.sh >job.log 2>&1 && touch succeeded
sync
echo o >/proc/sysrq-trigger
sleep 60
