/* Preloaded into a process, this makes its file system behave as the variables say.
 *
 * FLOCK_ERRNO, SYNC_ERRNO  Every such call fails with that number.
 * CLOSE_FAILS              Closing a written file whose path ends in this loses its bytes and fails, as on s3fs.
 * NEW_INODES               A file has another inode number each time that it is opened.
 * FLOCK_IS_LOCAL           flock succeeds whoever else has the lock, as on another host of an NFS mount with nolock.
 * KILL_AT                  The process is killed at its nth rename after one that has decided a commit.
 * HIDES_OPEN_FILES         A file that is unlinked while open stays in its folder until it is closed, as on FUSE.
 * SLOW_READS               Every pread waits, and preadv2 is refused, as on a network file system.
 *
 * `most_reads` and `opens` count the preads that were in flight at once, and the calls of open.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int fails(const char *variable) {
    const char *number = getenv(variable);
    return number && (errno = atoi(number));
}

int most_reads, opens;

__attribute__((constructor)) static void refuse_preadv2(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_preadv2, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    if (!getenv("SLOW_READS")) return;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) abort();
}

ssize_t pread64(int file, void *bytes, size_t length, off64_t position) {
    static int in_flight;
    if (getenv("SLOW_READS")) {
        int now = __atomic_add_fetch(&in_flight, 1, __ATOMIC_RELAXED);
        if (now > most_reads) most_reads = now;
        usleep(50000);
        __atomic_sub_fetch(&in_flight, 1, __ATOMIC_RELAXED);
    }
    return syscall(SYS_pread64, file, bytes, length, position);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    __atomic_add_fetch(&opens, 1, __ATOMIC_RELAXED);
    return REAL(open64)(path, flags, mode);
}

int flock(int file, int operation) {
    return getenv("FLOCK_IS_LOCAL") ? 0 : fails("FLOCK_ERRNO") ? -1 : REAL(flock)(file, operation);
}

int fsync(int file) { return fails("SYNC_ERRNO") ? -1 : REAL(fsync)(file); }
int fdatasync(int file) { return fails("SYNC_ERRNO") ? -1 : REAL(fdatasync)(file); }

int rename(const char *from, const char *to) {
    static int is_decided, calls;
    if (getenv("KILL_AT") && is_decided && ++calls == atoi(getenv("KILL_AT"))) raise(SIGKILL);
    is_decided |= strstr(to, ".staging/commit") != NULL;
    return REAL(rename)(from, to);
}

static int is_open(const char *path) {
    struct stat wanted, found;
    for (int file = 0; !stat(path, &wanted) && file < 256; file++)
        if (!fstat(file, &found) && found.st_dev == wanted.st_dev && found.st_ino == wanted.st_ino) return 1;
    return 0;
}

int unlink(const char *path) {
    static int hidden;
    char other[4096];
    if (!getenv("HIDES_OPEN_FILES") || !is_open(path)) return REAL(unlink)(path);
    snprintf(other, sizeof other, "%.*s/.fuse_hidden%d", (int)(strrchr(path, '/') - path), path, hidden++);
    return REAL(rename)(path, other);
}

int close(int file) {
    const char *end = getenv("CLOSE_FAILS");
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t length = readlink(link, path, sizeof path - 1);
    if (strstr(path, "/.fuse_hidden")) return REAL(close)(file) || (!is_open(path) && REAL(unlink)(path));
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
