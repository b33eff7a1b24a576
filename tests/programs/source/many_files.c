// Makes many empty files. Creating one takes several times as long as closing it.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static __attribute__((noinline)) int create(int number) {
    char name[32];
    snprintf(name, sizeof name, "part.%d", number);
    int fd = open(name, O_CREAT | O_WRONLY, 0644); // the creation
    if (fd < 0) perror(name);
    return fd;
}

int main(void) {
    for (int number = 0; number < 20000; number++)
        if (close(create(number))) return 1;
    return 0;
}
