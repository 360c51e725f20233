/* Preloaded into ovs-vswitchd: sleeps before it sends a packet-in, or before it sends a frame. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/socket.h>
#include <unistd.h>

#define OFPT_PACKET_IN 10
#define REAL(name) ((__typeof__(&name)) dlsym(RTLD_NEXT, #name))

static int family(int fd)
{
    int value = 0;
    socklen_t size = sizeof value;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &value, &size);
    return value;
}

ssize_t send(int fd, const void *data, size_t size, int flags)
{
    if (family(fd) == AF_INET && size > 8 && ((const char *) data)[1] == OFPT_PACKET_IN)
        usleep(BEFORE_PACKET_IN_MS * 1000);
    return REAL(send)(fd, data, size, flags);
}

int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    if (family(fd) == AF_PACKET)
        usleep(BEFORE_FRAME_MS * 1000);
    return REAL(sendmmsg)(fd, messages, count, flags);
}
