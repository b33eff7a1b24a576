/* A file system with write-back caching, as NFS has: a write's error comes at the next `close` of
 * any copy of the descriptor. Every name is one file, whose bytes past 1 MiB find no room.
 *
 *   cc writebackfs.c -o writebackfs $(pkg-config fuse3 --cflags --libs)
 *   ./writebackfs -f MOUNT &
 */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fuse.h>

typedef struct fuse_file_info File;
static off_t size;

static void *start(struct fuse_conn_info *connection, struct fuse_config *config) {
    connection->want |= FUSE_CAP_WRITEBACK_CACHE;
    return NULL;
}

static int on_stat(const char *path, struct stat *status, File *file) {
    *status = (struct stat){.st_nlink = 1, .st_mode = path[1] ? S_IFREG | 0666 : S_IFDIR | 0777, .st_size = size};
    return 0;
}

static int on_write(const char *path, const char *data, size_t count, off_t at, File *file) {
    if (at + count > 1 << 20) return -ENOSPC;
    if (at + count > size) size = at + count;
    return count;
}

static int on_flush(const char *path, File *file) { return 0; }
static int on_times(const char *path, const struct timespec times[2], File *file) { return 0; }

int main(int argc, char **argv) {
    struct fuse_operations operations = {
        .init = start, .getattr = on_stat, .write = on_write, .flush = on_flush, .utimens = on_times,
    };
    return fuse_main(argc, argv, &operations, NULL);
}
