/* A preload that gives files named *.slow the Lustre layout in LAYOUT: one stripe count, or
 * several for a progressive layout that changes every 8 MiB. Stripes are 1 MiB.
 * The structures have the fields of those in Lustre's lustre_user.h.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma pack(1)
struct plain {
    uint32_t magic, pattern;
    uint64_t object[2];
    uint32_t stripe_size;
    uint16_t stripe_count, generation;
};
struct entry {
    uint32_t id, flags;
    uint64_t start, end;
    uint32_t offset, size, generation;
    uint64_t timestamp;
    uint32_t padding;
};
struct composite {
    uint32_t magic, size, generation;
    uint16_t flags, entry_count, mirror_count, padding1[3];
    uint64_t padding2;
    struct entry entries[];
};
enum { PER_STRIPE = 24, MIB = 1 << 20, MOST = 4 };

static size_t put_plain(char *to, int count) {
    *(struct plain *)to = (struct plain){.magic = 0x0BD10BD0, .pattern = 1, .stripe_size = MIB, .stripe_count = count};
    return sizeof(struct plain) + (count > 0 ? count : 0) * PER_STRIPE;
}

ssize_t fgetxattr(int fd, const char *name, void *value, size_t room) {
    static char layout[1 << 16];
    char link[32], path[4096];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, sizeof path);
    if (strcmp(name, "lustre.lov") || length < 5 || memcmp(path + length - 5, ".slow", 5))
        return syscall(SYS_fgetxattr, fd, name, value, room);

    int counts[MOST], parts = sscanf(getenv("LAYOUT"), "%d,%d,%d,%d", counts, counts + 1, counts + 2, counts + 3);
    size_t size = parts == 1 ? put_plain(layout, counts[0]) : sizeof(struct composite) + parts * sizeof(struct entry);
    struct composite *head = (struct composite *)layout;
    for (int i = 0; parts > 1 && i < parts; i++) {
        uint64_t end = i + 1 < parts ? (i + 1) * 8ull * MIB : UINT64_MAX;
        head->entries[i] = (struct entry){.id = i + 1, .start = i * 8ull * MIB, .end = end, .offset = size};
        size += head->entries[i].size = put_plain(layout + size, counts[i]);
        *head = (struct composite){.magic = 0x0BD60BD0, .size = size, .entry_count = parts};
    }
    if (size > room) return errno = ERANGE, -1;
    memcpy(value, layout, size);
    return size;
}
