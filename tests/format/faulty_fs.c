/* Preloaded into a process, this makes its file system behave as the variables say.
 *
 * FLOCK_ERRNO, SYNC_ERRNO  Every such call fails with that number.
 * CLOSE_FAILS              Closing a written file whose path ends in this loses its bytes and fails, as on s3fs.
 * NEW_INODES               A file has another inode number each time that it is opened.
 * KILL_AT                  The process is killed at its nth rename or unlink.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int fails(const char *variable) {
    const char *number = getenv(variable);
    return number && (errno = atoi(number));
}

static void count_down(void) {
    static int calls;
    if (getenv("KILL_AT") && ++calls == atoi(getenv("KILL_AT"))) raise(SIGKILL);
}

int flock(int file, int operation) { return fails("FLOCK_ERRNO") ? -1 : REAL(flock)(file, operation); }
int fsync(int file) { return fails("SYNC_ERRNO") ? -1 : REAL(fsync)(file); }
int fdatasync(int file) { return fails("SYNC_ERRNO") ? -1 : REAL(fdatasync)(file); }
int rename(const char *from, const char *to) { return count_down(), REAL(rename)(from, to); }
int unlink(const char *path) { return count_down(), REAL(unlink)(path); }

int close(int file) {
    const char *end = getenv("CLOSE_FAILS");
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t length = end ? readlink(link, path, sizeof path - 1) : 0;
    int is_hit = end && length >= (ssize_t)strlen(end) && !strcmp(path + length - strlen(end), end);
    if (!is_hit || (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY) return REAL(close)(file);
    if (strstr(path, "/.") && ftruncate(file, 0)) abort();
    REAL(close)(file);
    errno = EIO;
    return -1;
}

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *found) {
    static unsigned long long next = 1;
    int outcome = syscall(SYS_statx, folder, path, flags, mask, found);
    if (!outcome && getenv("NEW_INODES")) found->stx_ino = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED);
    return outcome;
}
